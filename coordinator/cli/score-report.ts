import { InputError } from '../../shared/errors.js';
import type { Interval } from '../../shared/metrics/bootstrap.js';
import type { F1Kind } from '../../shared/metrics/f1.js';
import type { Extras, Score } from '../../shared/metrics/score.js';
import { rocPicture } from '../../shared/pictures/roc.js';
import { writeWhole } from '../../shared/storage/files.js';

/** What `score` and `evaluate` share. */
export interface ReportOptions {
  bootstrap?: number;
  seed?: number;
  /** The picture's path. */
  roc?: string;
}

export function extrasOf({ bootstrap, seed = 0, roc }: ReportOptions): Extras {
  if (roc !== undefined && !/\.svg$/i.test(roc)) {
    throw new InputError(`--roc ${roc}: the picture is SVG, so end its name in .svg`);
  }
  if (bootstrap !== undefined && !(Number.isInteger(bootstrap) && bootstrap > 0)) {
    throw new InputError(`bootstrap is a number of resamples, not ${bootstrap}`);
  }
  return { bootstrap: bootstrap === undefined ? undefined : { samples: bootstrap, seed }, roc: roc !== undefined };
}

/** Draws the picture, if one was asked for. */
export async function withPicture<Result extends Score>(score: Result, { roc }: ReportOptions): Promise<Result> {
  if (roc !== undefined) await writeWhole(roc, [rocPicture(score)], { durable: false });
  return score;
}

const figure = (value: number | null) => value?.toFixed(4) ?? '-';
const within = (value: number, interval?: Interval) =>
  figure(value) + (interval ? ` (${interval.map(figure).join(' to ')})` : '');

function averages({ intervals, ...score }: Score, kind: F1Kind): string {
  const [f1, bounds] = [score[kind], intervals?.[kind]];
  return f1 ? `${within(f1.macro, bounds?.macro)} macro, ${within(f1.micro, bounds?.micro)} micro` : '-';
}

/** The report for people, without a final newline. */
export function formatScore(score: Score): string {
  const { intervals } = score;
  const subset = score.clips < score.listedClips ? ' (a subset: not comparable with scores on the whole set)' : '';
  const totals = [
    ['Convention', score.convention],
    ['Clips', `${score.clips} of ${score.listedClips}${subset}`],
    ['PSDS1', within(score.psds1, intervals?.psds1)],
    ['PSDS2', within(score.psds2, intervals?.psds2)],
    ['F1 at', score.f1OperatingPoint ?? '-'],
    ['Collar F1', averages(score, 'collarF1')],
    ['Segment F1', averages(score, 'segmentF1')],
    ['Intersection F1', averages(score, 'intersectionF1')],
    ...(intervals
      ? [
          [
            'Intervals',
            `${100 * intervals.confidence} %, from ${intervals.samples} resamples of the clips, seed ${intervals.seed}`,
          ],
        ]
      : []),
  ];
  const perClass = [
    ['Class', 'Events', 'PSDS1 area', 'PSDS2 area', 'Collar F1', 'Segment F1', 'Intersection F1'],
    ...score.perClass.map((row) => [
      row.label,
      String(row.events),
      ...[row.psds1, row.psds2, row.collarF1, row.segmentF1, row.intersectionF1].map(figure),
    ]),
  ];
  const notes = score.notes.map((note) => `Note: ${note}`);
  return [aligned(totals, 'padEnd'), aligned(perClass, 'padStart'), notes]
    .filter((lines) => lines.length > 0)
    .map((lines) => lines.join('\n'))
    .join('\n\n');
}

/** The first column is always aligned left. */
function aligned(rows: string[][], pad: 'padStart' | 'padEnd'): string[] {
  const widths = rows[0].map((_, column) => Math.max(...rows.map((row) => row[column].length)));
  return rows.map((row) =>
    row
      .map((cell, column) => cell[column === 0 ? 'padEnd' : pad](widths[column]))
      .join('  ')
      .trimEnd(),
  );
}
