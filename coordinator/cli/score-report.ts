import type { F1 } from '../../shared/metrics/f1.js';
import type { Score } from '../../shared/metrics/score.js';

const figure = (value: number | null) => value?.toFixed(4) ?? '-';
const averages = (f1: F1 | null) => (f1 ? `${figure(f1.macro)} macro, ${figure(f1.micro)} micro` : '-');

/** The report for people, without a final newline. */
export function formatScore(score: Score): string {
  const subset = score.clips < score.listedClips ? ' (a subset: not comparable with scores on the whole set)' : '';
  const totals = [
    ['Convention', score.convention],
    ['Clips', `${score.clips} of ${score.listedClips}${subset}`],
    ['PSDS1', figure(score.psds1)],
    ['PSDS2', figure(score.psds2)],
    ['F1 at', score.f1OperatingPoint ?? '-'],
    ['Collar F1', averages(score.collarF1)],
    ['Segment F1', averages(score.segmentF1)],
    ['Intersection F1', averages(score.intersectionF1)],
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
