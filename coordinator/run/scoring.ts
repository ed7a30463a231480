// Scores a set of clips with a model, wherever the model runs.
import type { Clip, ScoredSet } from '../../shared/data/desed.js';
import type { ClipFeatures } from '../../shared/features/catalogue.js';
import { scoreFrames, type Extras, type Reference, type Score } from '../../shared/metrics/score.js';
import { scoreWith } from '../../shared/postprocess/apply.js';
import { DEFAULT_MEDIAN_FRAMES, type PostProcessing } from '../../shared/postprocess/settings.js';
import { clipFrames, outputFrames, timePooling, type Recipe } from '../../shared/recipe/schema.js';
import type { FrameScores } from '../../shared/tables/frame-scores.js';
import type { LabelledExcerpt } from '../../shared/training/plan.js';
import type { Scores } from '../../shared/training/programs.js';

/** Excerpts to one task. */
const CHUNK = 48;

export type Predict = (excerpts: LabelledExcerpt[]) => Promise<Scores>;

export interface Scorer {
  recipe: Recipe;
  classes: string[];
  features: Map<string, ClipFeatures>;
  predict: Predict;
}

export interface ClipScores extends FrameScores {
  /** For the clip as a whole, one for each class. */
  tags: Float32Array;
}

/** The output frames at which a clip's excerpts start: end to end, with the last one pulled back to fit. */
function excerptStarts(recipe: Recipe, melFrames: number): number[] {
  const last = Math.floor((melFrames - clipFrames(recipe.features)) / timePooling(recipe));
  const length = outputFrames(recipe);
  return Array.from({ length: Math.ceil(last / length) + 1 }, (_, index) => Math.min(index * length, last));
}

/** Nothing is detected in the silence that pads a short clip. */
function cutAt(seconds: number, { boundaries, values, tags }: ClipScores): ClipScores {
  const starts = Array.from(boundaries)
    .slice(0, -1)
    .filter((start) => start < seconds);
  const end = Math.min(boundaries[starts.length], seconds);
  return { boundaries: [...starts, end], values: values.subarray(0, starts.length * tags.length), tags };
}

export async function predictClips(
  { recipe, classes, features, predict }: Scorer,
  clips: Pick<Clip, 'name' | 'path'>[],
): Promise<Map<string, ClipScores>> {
  const [length, width, pooling] = [outputFrames(recipe), classes.length, timePooling(recipe)];
  const scores = new Map<string, ClipScores>();
  const parts = clips.flatMap(({ name, path }) => {
    const clip = features.get(path)!;
    const starts = excerptStarts(recipe, clip.frames);
    const frames = starts.at(-1)! + length;
    const { hop, sampleRate } = recipe.features;
    const boundaries = Float64Array.from({ length: frames + 1 }, (_, frame) => (frame * pooling * hop) / sampleRate);
    const target = { boundaries, values: new Float32Array(frames * width), tags: new Float32Array(width) };
    scores.set(name, target);
    return starts.map((start, index) => ({
      excerpt: { features: clip.features, firstFrame: start * pooling, spans: [], tags: [] },
      target,
      start,
      // Frames that the excerpt before has scored already.
      overlap: index * length - start,
    }));
  });
  const chunks = Array.from({ length: Math.ceil(parts.length / CHUNK) }, (_, index) =>
    parts.slice(index * CHUNK, (index + 1) * CHUNK),
  );
  await Promise.all(
    chunks.map(async (chunk) => {
      const result = await predict(chunk.map(({ excerpt }) => excerpt));
      chunk.forEach(({ target, start, overlap }, index) => {
        const frames = result.frames.subarray((index * length + overlap) * width, (index + 1) * length * width);
        target.values.set(frames, (start + overlap) * width);
        target.tags = target.tags.map((most, column) => Math.max(most, result.clips[index * width + column]));
      });
    }),
  );
  return new Map(clips.map(({ name, path }) => [name, cutAt(features.get(path)!.seconds, scores.get(name)!)]));
}

/** Where the durations table lacks a clip, its audio says how long it is, rounded as in DESED's tables. */
export function referenceOf({ clips, events, durations }: ScoredSet, features: Map<string, ClipFeatures>): Reference {
  const measured = clips.map(
    ({ name, path }) => [name, Math.max(1, Math.round(10 * features.get(path)!.seconds)) / 10] as const,
  );
  return { events, durations: new Map([...measured, ...durations]) };
}

/** By the papers' post-processing, with the model's own beside it. */
export type TwoScores = Score & { tuned: Score | null };

export function scoreBothWays(
  reference: Reference,
  classes: string[],
  scores: Map<string, FrameScores>,
  postProcessing: PostProcessing | undefined,
  exact = false,
  extras: Extras = {},
): TwoScores {
  const tuned = postProcessing ? scoreWith(postProcessing, reference, classes, scores, { exact, ...extras }) : null;
  return {
    ...scoreFrames(reference, classes, scores, { exact, medianFrames: DEFAULT_MEDIAN_FRAMES, ...extras }),
    tuned,
  };
}
