import type { SoundEvent } from './labels.js';

/** A label track as Audacity imports it: start, end and text, with no header and no quoting. */
export const formatAudacityLabels = (events: SoundEvent[]): string =>
  events
    .map(
      ({ onset, offset, label }) => `${onset.toFixed(6)}\t${offset.toFixed(6)}\t${label.replace(/[\t\r\n]/g, ' ')}\n`,
    )
    .join('');
