import type { Track } from './decode.js';
import type { Detection } from './intersection.js';
import type { Sweep } from './psds.js';
import { denseRanks } from './ranks.js';

export const GRID_THRESHOLDS = Float64Array.from({ length: 50 }, (_, index) => (2 * index + 1) / 100);

/** Operating point i keeps the frames that score above the i-th threshold. */
export function gridSweep(tracks: Track[]): Sweep {
  return {
    points: GRID_THRESHOLDS.length,
    detectionsIn(clip) {
      const { boundaries, scores } = tracks[clip];
      const levels = new Uint32Array(scores.length);
      for (let frame = 0; frame < scores.length; frame++) {
        let level = 0;
        while (level < GRID_THRESHOLDS.length && scores[frame] > GRID_THRESHOLDS[level]) level++;
        levels[frame] = level;
      }
      return everyRun(boundaries, levels);
    },
  };
}

/** Operating point i keeps the frames that score at least the i-th lowest of the distinct scores. */
export function exactSweep(tracks: Track[]): Sweep {
  const starts = [0];
  for (const { scores } of tracks) starts.push(starts.at(-1)! + scores.length);
  const allScores = new Float64Array(starts.at(-1)!);
  tracks.forEach(({ scores }, clip) => allScores.set(scores, starts[clip]));
  const { ranks, distinct } = denseRanks(allScores);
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
function everyRun(boundaries: ArrayLike<number>, levels: Uint32Array): Detection[] {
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
