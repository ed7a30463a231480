// Audio longer than a model's clips is scored in overlapping windows, each of which fades into the next.
import type { Spacing } from '../features/windows.js';
import { outputFrames, timePooling, type Recipe } from '../recipe/schema.js';
import type { FrameScores } from '../tables/frame-scores.js';
import { joinFloats } from '../util/vectors.js';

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

export interface ClipScores extends FrameScores {
  /** For the audio as a whole, one for each class: the highest of any window. */
  tags: Float32Array;
}

/** In output frames. */
const overlapOf = (recipe: Recipe): number => Math.floor(outputFrames(recipe) / 4);

export const spacingOf = (recipe: Recipe): Spacing => ({
  stride: (outputFrames(recipe) - overlapOf(recipe)) * timePooling(recipe),
  grid: timePooling(recipe),
});

/** When an output frame begins. */
export const frameTime = (recipe: Recipe, frame: number): number =>
  (frame * timePooling(recipe) * recipe.features.hop) / recipe.features.sampleRate;

/** A frame's score is the mean of its windows', weighted down towards their edges, where the model hears one side only. */
export class WindowMerger {
  /** [frames, classes], from the first frame that has not been taken. */
  private values = new Float32Array(0);
  private taken = 0;
  private frames = 0;
  private readonly tags: Float32Array;
  /** The weight so far of each frame of the latest window. */
  private readonly weights: Float64Array;

  constructor(
    private readonly recipe: Recipe,
    classCount: number,
  ) {
    this.tags = new Float32Array(classCount);
    this.weights = new Float64Array(outputFrames(recipe));
  }

  /** Windows come in order. `firstFrame` counts mel frames. */
  add(firstFrame: number, window: WindowScores): void {
    const { recipe, tags, weights } = this;
    const [start, length, width] = [firstFrame / timePooling(recipe), weights.length, tags.length];
    const shared = this.frames - start;
    weights.copyWithin(0, length - shared).fill(0, shared);
    this.frames = start + length;
    const held = start - this.taken;
    if ((held + length) * width > this.values.length) {
      const larger = new Float32Array((2 * held + length) * width);
      larger.set(this.values);
      this.values = larger;
    }
    const values = this.values.subarray(held * width);
    const fullWeight = overlapOf(recipe) + 1;
    for (let frame = 0; frame < length; frame++) {
      const weight = Math.min(frame + 1, length - frame, fullWeight);
      const share = weight / (weights[frame] += weight);
      for (let at = frame * width; at < (frame + 1) * width; at++) {
        values[at] += share * (window.frames[at] - values[at]);
      }
    }
    tags.forEach((most, column) => (tags[column] = Math.max(most, window.tags[column])));
  }

  /** Hands over the frames before `end`, which no later window may cover, and forgets them. */
  take(end: number): ClipScores {
    const scores = this.between(end, Infinity);
    const values = scores.values.slice();
    this.values.copyWithin(0, values.length).fill(0, this.values.length - values.length);
    this.taken = end;
    return { ...scores, values };
  }

  /** All that has not been taken. Nothing is detected in the silence that pads short audio. */
  upTo(seconds: number): ClipScores {
    let { frames } = this;
    while (frameTime(this.recipe, frames - 1) >= seconds) frames--;
    return this.between(frames, seconds);
  }

  private between(end: number, seconds: number): ClipScores {
    const { taken, tags } = this;
    const timeOf = (_: unknown, frame: number): number => Math.min(frameTime(this.recipe, taken + frame), seconds);
    const boundaries = Float64Array.from({ length: end - taken + 1 }, timeOf);
    return { boundaries, values: this.values.subarray(0, (end - taken) * tags.length), tags };
  }
}

/** `parts` follow one another. */
export function joinScores(parts: ClipScores[]): ClipScores {
  const boundaries = new Float64Array(parts.reduce((count, part) => count + part.boundaries.length - 1, 1));
  let frames = 0;
  for (const part of parts) {
    boundaries.set(part.boundaries, frames);
    frames += part.boundaries.length - 1;
  }
  return {
    boundaries,
    values: joinFloats(parts.map(({ values }) => values as Float32Array)),
    tags: parts.at(-1)!.tags,
  };
}
