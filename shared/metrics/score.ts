import { InputError } from '../errors.js';
import type { FrameScores } from '../tables/frame-scores.js';
import type { OperatingPoint } from '../tables/operating-points.js';
import { spansAbove, type Track, trackOf } from './decode.js';
import { averageF1, DECISION_THRESHOLD, intersectionTally } from './f1.js';
import { exactSweep, GRID_THRESHOLDS, gridSweep } from './frame-sweep.js';
import { PSDS_EVAL, SED_SCORES_EVAL } from './intersection.js';
import { noteOn } from './notes.js';
import { type Score, summarise } from './summary.js';
import { chooseF1Point, tableSweeps } from './table-sweep.js';
import { labelsIn, oddEventNotes, prepareTruth, type Reference, requireListed } from './truth.js';

export type { ClassScore, Score } from './summary.js';
export type { Reference } from './truth.js';

/** Scores the clips in `scores`, which is keyed like `reference.events`. `medianFrames` 1 leaves them unfiltered. */
export function scoreFrames(
  reference: Reference,
  classes: string[],
  scores: Map<string, FrameScores>,
  { exact, medianFrames }: { exact: boolean; medianFrames: number },
): Score {
  const { truth, tracksOf } = alignFrames(reference, classes, scores, medianFrames);
  const thresholds = exact ? 'exact (every score a threshold)' : `${GRID_THRESHOLDS.length} thresholds`;
  return summarise(truth, {
    rules: exact ? SED_SCORES_EVAL : PSDS_EVAL,
    sweepDescription: `${thresholds}, ${medianFrames === 1 ? 'unfiltered' : `${medianFrames}-frame median`}`,
    f1OperatingPoint: `threshold ${DECISION_THRESHOLD}`,
    notes: [],
    ofClass(classIndex) {
      const tracks = tracksOf(classIndex);
      const sweep = exact ? exactSweep(tracks) : gridSweep(tracks);
      return { sweep, decisions: decide(tracks) };
    },
  });
}

/** Equals `scoreFrames(...).intersectionF1.macro`, without the cost of the other figures. */
export function intersectionMacroF1(
  reference: Reference,
  classes: string[],
  scores: Map<string, FrameScores>,
  medianFrames: number,
): number {
  const { truth, tracksOf } = alignFrames(reference, classes, scores, medianFrames);
  return averageF1(truth.classes.map((_, index) => intersectionTally(truth, index, decide(tracksOf(index))))).macro;
}

/** Scores every clip of the truth: a clip that a table does not name is one where nothing was detected. */
export function scoreDetections(reference: Reference, points: OperatingPoint[]): Score {
  for (const { name, events } of points) requireListed(reference, events.keys(), name);
  const tables = points.map((point) => point.events);
  const names = [...reference.events.keys()];
  const truth = prepareTruth(reference, names, labelsIn(tables.flatMap((table) => [...table.values()])));

  const swept = points.filter((point) => !point.f1Only);
  const sweeps = tableSweeps(truth, swept);
  const choice = chooseF1Point(points);
  const f1Point = typeof choice === 'string' ? undefined : choice;
  const f1Sweeps = f1Point && tableSweeps(truth, [f1Point]);

  const unnamed = names.filter((name) => !tables.some((table) => table.has(name)));
  const unswept = points.filter((point) => point.f1Only).map((point) => point.name);
  return summarise(truth, {
    rules: PSDS_EVAL,
    sweepDescription: `${swept.length} operating point${swept.length === 1 ? '' : 's'}`,
    f1OperatingPoint: f1Point?.name ?? null,
    notes: [
      ...noteOn('Clips in no table of detections, scored as having none', unnamed),
      ...oddEventNotes('detections', truth.clips, tables),
      ...noteOn('Tables that are no part of the threshold sweep, left out of PSDS', unswept),
      ...(typeof choice === 'string' ? [`F1 is left out: ${choice}`] : []),
    ],
    ofClass: (classIndex) => ({
      sweep: sweeps[classIndex],
      decisions: f1Sweeps && names.map((_, clip) => f1Sweeps[classIndex].detectionsIn(clip)),
    }),
  });
}

const NO_FRAMES: Track = { boundaries: [0], scores: new Float64Array(0) };

const decide = (tracks: Track[]) => tracks.map((track) => spansAbove(track, DECISION_THRESHOLD));

function alignFrames(reference: Reference, classes: string[], scores: Map<string, FrameScores>, medianFrames: number) {
  requireListed(reference, scores.keys(), 'Frame scores');
  for (const [name, frames] of scores) checkFrames(name, frames, classes);
  // The truth's order, so that no sum depends on the order in which scores arrived.
  const names = [...reference.events.keys()].filter((name) => scores.has(name));
  const truth = prepareTruth(reference, names, classes);
  const tracksOf = (classIndex: number) => {
    const column = classes.indexOf(truth.classes[classIndex].label);
    return names.map((name) =>
      column < 0 ? NO_FRAMES : trackOf(scores.get(name)!, column, classes.length, medianFrames),
    );
  };
  return { truth, tracksOf };
}

function checkFrames(name: string, { boundaries, values }: FrameScores, classes: string[]): void {
  const frames = boundaries.length - 1;
  if (values.length !== frames * classes.length) {
    throw new InputError(`${name} has ${values.length} scores for ${frames} frames of ${classes.length} classes`);
  }
  for (let index = 0; index < values.length; index++) {
    if (Number.isFinite(values[index])) continue;
    throw new InputError(`${name} has the score ${values[index]} for ${classes[index % classes.length]}`);
  }
}
