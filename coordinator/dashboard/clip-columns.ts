// Brings any stretch of a clip down to a screen's columns, in memory that does not grow with the clip.
import { setImmediate } from 'node:timers/promises';
import { firstEndingAfter, type Span } from '../../shared/tables/spans.js';
import type { Mark, MarkKind } from './clip-api.js';

const ROWS_AT_ONCE = 8192;

/** Rows of `width` values at even times. */
export interface Rows {
  count: number;
  width: number;
  /** When the first begins, and how long each lasts. */
  start: number;
  seconds: number;
  read(first: number, count: number): Float32Array;
}

/** How many rows share a column. It is a power of two, so that panning leaves the columns as they are. */
const stepFor = (rows: number, columns: number): number => 2 ** Math.max(0, Math.ceil(Math.log2(rows / columns)));

/** At most about `columns` rows that cover `span`. Each has the highest of those that it stands for, so no call is lost. */
export async function pooled(rows: Rows, span: Span, columns: number): Promise<Rows & { values: Float32Array }> {
  const { width, start, seconds } = rows;
  const rowAt = (time: number): number => Math.max(0, Math.min(rows.count, (time - start) / seconds));
  const step = stepFor(rowAt(span.offset) - rowAt(span.onset), columns);
  const first = step * Math.floor(Math.min(rowAt(span.onset), rows.count - 1) / step);
  const count = Math.max(1, Math.ceil((rowAt(span.offset) - first) / step));
  const [values, end] = [new Float32Array(count * width), Math.min(rows.count, first + count * step)];
  for (let from = first; from < end; from += ROWS_AT_ONCE) {
    if (from > first) await setImmediate();
    const part = rows.read(from, Math.min(ROWS_AT_ONCE, end - from));
    for (let row = 0; row * width < part.length; row++) {
      const to = Math.floor((from + row - first) / step) * width;
      for (let at = 0; at < width; at++) {
        // The features of silence are stored negated.
        const value = Math.abs(part[row * width + at]);
        if (value > values[to + at]) values[to + at] = value;
      }
    }
  }
  return {
    ...{ count, width, values, start: start + first * seconds, seconds: step * seconds },
    read: (row, length) => values.subarray(row * width, (row + length) * width),
  };
}

export const spanOf = ({ start, count, seconds }: Rows): Span => ({ onset: start, offset: start + count * seconds });

/** Those of some sorted, disjoint spans that are in view. Any that begin within `apart` seconds of a mark join it. */
export function marksIn(kind: MarkKind, spans: readonly Span[], view: Span, apart: number): Mark[] {
  const marks: Mark[] = [];
  for (let at = firstEndingAfter(spans, view.onset); at < spans.length && spans[at].onset < view.offset; at++) {
    const [{ onset, offset }, last] = [spans[at], marks.at(-1)];
    if (last && onset - last.onset < apart) Object.assign(last, { offset, count: last.count + 1 });
    else marks.push({ kind, onset, offset, count: 1 });
  }
  return marks;
}
