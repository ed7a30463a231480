import { NEVER_DETECTED, type Track } from './decode.js';
import type { Detection } from './intersection.js';
import type { Sweep } from './psds.js';
import { denseRanks } from './ranks.js';

export const GRID_THRESHOLDS = Float64Array.from({ length: 50 }, (_, index) => (2 * index + 1) / 100);

/** Operating point i keeps the frames that score above the i-th threshold. */
export function gridSweep(tracks: Track[]): Sweep {
  return { points: GRID_THRESHOLDS.length, detectionsIn: (clip) => detectionsOver(tracks[clip], GRID_THRESHOLDS) };
}

/** One clip's detections at all of `thresholds`, which ascend. */
export function detectionsOver({ boundaries, scores }: Track, thresholds: Float64Array): Detection[] {
  const levels = new Array<number>(scores.length);
  // Scores move slowly, so the search starts at the last frame's level.
  for (let frame = 0, level = 0; frame < scores.length; frame++) {
    const score = scores[frame];
    while (level < thresholds.length && score > thresholds[level]) level++;
    while (level > 0 && score <= thresholds[level - 1]) level--;
    levels[frame] = level;
  }
  return everyRun(boundaries, levels);
}

/** Operating point i keeps the frames that score at least the i-th lowest of the distinct scores. */
export function exactSweep(tracks: Track[]): Sweep {
  const starts = [0];
  for (const { scores } of tracks) starts.push(starts.at(-1)! + scores.length);
  const allScores = new Float64Array(starts.at(-1)!);
  tracks.forEach(({ scores }, clip) => allScores.set(scores, starts[clip]));
  const { ranks, distinct } = denseRanks(allScores);
  for (let frame = 0; frame < ranks.length; frame++) if (allScores[frame] === NEVER_DETECTED) ranks[frame] = 0;
  return {
    points: distinct,
    detectionsIn: (clip) => everyRun(tracks[clip].boundaries, ranks.subarray(starts[clip], starts[clip + 1])),
  };
}

/**
 * Each run of frames that is a detection at some threshold, once. A run lasts from the threshold that removes its
 * higher neighbour to the one that removes its own lowest frame, so there are no more runs than frames.
 * A frame's level is the number of operating points that keep it.
 */
function everyRun(boundaries: ArrayLike<number>, levels: ArrayLike<number>): Detection[] {
  const runs: Detection[] = [];
  // The runs still open at this frame, nested, the outermost first.
  const openLevels = [0];
  const openFrames = [0];
  for (let frame = 0; frame <= levels.length; frame++) {
    const level = frame < levels.length ? levels[frame] : 0;
    let start = frame;
    while (openLevels[openLevels.length - 1] > level) {
      const end = openLevels.pop()!;
      start = openFrames.pop()!;
      const first = Math.max(level, openLevels[openLevels.length - 1]);
      const onset = boundaries[start];
      const offset = boundaries[frame];
      if (offset > onset) runs.push({ onset, offset, first, end });
    }
    if (openLevels[openLevels.length - 1] < level) {
      openLevels.push(level);
      openFrames.push(start);
    }
  }
  return runs;
}
