// The stretch of a clip that is in view, and how times are written.
import type { ClipView, Span } from '../clip-api.js';

type Length = Pick<ClipView, 'seconds' | 'frameSeconds'>;

const TICK_STEPS = [0.001, 0.01, 0.1, 1].flatMap((unit) => [unit, 2 * unit, 5 * unit]);
TICK_STEPS.push(10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600);

export const lengthOf = ({ onset, offset }: Span): number => offset - onset;

/** Within the clip, and at least a frame long. */
export function fitted({ onset, offset }: Span, { seconds, frameSeconds }: Length): Span {
  const length = Math.min(seconds, Math.max(frameSeconds, offset - onset));
  const start = Math.max(0, Math.min(seconds - length, (onset + offset - length) / 2));
  return { onset: start, offset: start + length };
}

/** `factor` times as long, with the time at the share `anchor` of the width staying where it is. */
export function zoomed(view: Span, factor: number, anchor: number, clip: Length): Span {
  const length = Math.max(clip.frameSeconds, factor * lengthOf(view));
  const onset = view.onset + anchor * (lengthOf(view) - length);
  return fitted({ onset, offset: onset + length }, clip);
}

export const moved = ({ onset, offset }: Span, seconds: number, clip: Length): Span =>
  fitted({ onset: onset + seconds, offset: offset + seconds }, clip);

/** As the address has it. All of the clip needs none. */
export const zoomText = (view: Span, { seconds }: Length): string | undefined =>
  lengthOf(view) >= seconds - 1e-9
    ? undefined
    : [view.onset, view.offset].map((time) => Number(time.toFixed(4))).join('-');

export function zoomFrom(text: string | undefined, clip: Length): Span {
  const [onset, offset] = (text ?? '').split('-').map(Number);
  return fitted(offset > onset && offset < Infinity ? { onset, offset } : { onset: 0, offset: clip.seconds }, clip);
}

/** In seconds for a clip of under a minute, and otherwise as a clock. */
export function timeText(time: number, clipSeconds: number, digits = 3): string {
  if (clipSeconds < 60) return `${time.toFixed(digits)} s`;
  const [whole, fraction] = time.toFixed(digits).split('.');
  const parts = [Number(whole) / 3600, (Number(whole) / 60) % 60, Number(whole) % 60].map(Math.floor);
  const [first, ...rest] = clipSeconds < 3600 && parts[0] === 0 ? parts.slice(1) : parts;
  return [first, ...rest.map((part) => String(part).padStart(2, '0'))].join(':') + (fraction ? `.${fraction}` : '');
}

export const spanText = ({ onset, offset }: Span, clipSeconds: number): string =>
  `${timeText(onset, clipSeconds)} to ${timeText(offset, clipSeconds)}`;

/** At most about `most` round times, each with as many digits as tell it from the next. */
export function timeTicks(view: Span, clipSeconds: number, most: number): [time: number, text: string][] {
  const least = lengthOf(view) / Math.max(1, most);
  const step = TICK_STEPS.find((size) => size >= least) ?? 3600 * Math.ceil(least / 3600);
  const [first, last] = [Math.ceil(view.onset / step - 1e-9), Math.floor(view.offset / step + 1e-9)];
  const digits = Math.max(0, Math.ceil(-Math.log10(step) - 1e-9));
  return Array.from({ length: last - first + 1 }, (_, tick) => {
    const time = Math.abs((first + tick) * step);
    return [time, timeText(time, clipSeconds, digits)];
  });
}
