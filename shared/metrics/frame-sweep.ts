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

/**
 * A score that at least `falsePositives` of the clips without the class reach. Each is a false positive at any threshold
 * from there down, so those thresholds, which are most of them, need not be looked at.
 */
export function scoreFloor(withoutClass: Track[], falsePositives: number): number {
  const peaks = Float64Array.from(withoutClass, ({ boundaries, scores }) => {
    let peak = NEVER_DETECTED;
    for (let frame = 0; frame < scores.length; frame++) {
      if (scores[frame] > peak && boundaries[frame + 1] > boundaries[frame]) peak = scores[frame];
    }
    return peak;
  });
  return peaks.sort().at(-Math.ceil(falsePositives)) ?? NEVER_DETECTED;
}

/** Operating point i keeps the frames that score at least the i-th lowest of the distinct scores above `floor`. */
export function exactSweep(tracks: Track[], floor = NEVER_DETECTED): Sweep {
  const kept = new Float64Array(tracks.reduce((frames, { scores }) => frames + scores.length, 0));
  const starts: number[] = [];
  let count = 0;
  for (const { scores } of tracks) {
    starts.push(count);
    for (let frame = 0; frame < scores.length; frame++) if (scores[frame] > floor) kept[count++] = scores[frame];
  }
  const { ranks, distinct } = denseRanks(kept.subarray(0, count));
  return {
    points: distinct,
    detectionsIn(clip) {
      const { boundaries, scores } = tracks[clip];
      let next = starts[clip];
      if (next === (starts[clip + 1] ?? count)) return [];
      const levels = new Array<number>(scores.length);
      for (let frame = 0; frame < scores.length; frame++) levels[frame] = scores[frame] > floor ? ranks[next++] : 0;
      return everyRun(boundaries, levels);
    },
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
