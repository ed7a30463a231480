import { formatTable, readTable } from './table.js';

/** Times are seconds. */
export interface SoundEvent {
  label: string;
  onset: number;
  offset: number;
}

const EVENT_COLUMNS = ['onset', 'offset', 'event_label'];
/** How pandas and R write a missing value. */
const MISSING = /^(|nan|na)$/i;

/** Events by file name as written. A clip without events maps to []. */
export function readStrongTable(path: string): Map<string, SoundEvent[]> {
  const clips = new Map<string, SoundEvent[]>();
  readTable(path, ['filename', ...EVENT_COLUMNS], (row) => {
    const filename = row.text('filename');
    if (!clips.has(filename)) clips.set(filename, []);
    if (EVENT_COLUMNS.every((column) => MISSING.test(row.optionalText(column)))) return;
    const { onset, offset } = row.span();
    clips.get(filename)!.push({ label: row.text('event_label'), onset, offset });
  });
  return clips;
}

/** Distinct labels by file name. */
export function readWeakTable(path: string): Map<string, string[]> {
  const clips = new Map<string, string[]>();
  readTable(path, ['filename', 'event_labels'], (row) => {
    const filename = row.text('filename');
    const listed = row.optionalText('event_labels').split(',');
    const labels = listed.map((label) => label.trim()).filter((label) => label !== '');
    clips.set(filename, [...new Set([...(clips.get(filename) ?? []), ...labels])]);
  });
  return clips;
}

/** Seconds by file name. Published tables repeat names; the first row counts. */
export function readDurations(path: string): Map<string, number> {
  const durations = new Map<string, number>();
  readTable(path, ['filename', 'duration'], (row) => {
    const filename = row.text('filename');
    const duration = row.seconds('duration');
    if (!durations.has(filename)) durations.set(filename, duration);
  });
  return durations;
}

export function formatStrongTable(events: Map<string, SoundEvent[]>): string {
  const rows = [...events].flatMap(([filename, clipEvents]): (string | number)[][] =>
    clipEvents.length === 0
      ? [[filename, '', '', '']]
      : clipEvents.map(({ onset, offset, label }) => [filename, onset, offset, label]),
  );
  return formatTable([['filename', ...EVENT_COLUMNS], ...rows]);
}
