export interface WindowScores {
  /** [frames, classes] */
  frames: Float32Array;
  /** [classes] */
  tags: Float32Array;
}

/** One window's part of a batch's [windows, frames, classes] and [windows, classes]. */
export function windowOf(batch: Record<'frames' | 'clips', Float32Array>, index: number, count: number): WindowScores {
  const part = (all: Float32Array) => all.subarray((index * all.length) / count, ((index + 1) * all.length) / count);
  return { frames: part(batch.frames), tags: part(batch.clips) };
}
