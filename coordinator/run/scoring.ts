// Scores a set of clips with a model, wherever the model runs.
import type { Clip, ScoredSet } from '../../shared/data/dataset.js';
import { Blend, spacingOf, type ClipScores } from '../../shared/detection/overlap.js';
import { windowOf, type WindowScores } from '../../shared/detection/window-scores.js';
import type { ClipFeatures } from '../../shared/features/catalogue.js';
import { windowStarts } from '../../shared/features/windows.js';
import { scoreFrames, type Extras, type Reference, type Score } from '../../shared/metrics/score.js';
import { scoreWith } from '../../shared/postprocess/apply.js';
import { DEFAULT_MEDIAN_FRAMES, type PostProcessing } from '../../shared/postprocess/settings.js';
import type { Recipe } from '../../shared/recipe/schema.js';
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

export type { ClipScores };

type NamedClip = Pick<Clip, 'name' | 'path'>;

/** In the windows that `detect` takes. `score` answers for each excerpt, in order. */
export async function scoreExcerpts(
  { recipe, classes, features }: Omit<Scorer, 'predict'>,
  clips: NamedClip[],
  score: (excerpts: LabelledExcerpt[]) => Promise<WindowScores[]>,
): Promise<Map<string, ClipScores>> {
  const blends = clips.map(() => new Blend(recipe, classes.length));
  const parts = clips.flatMap(({ path }, index) => {
    const clip = features.get(path)!;
    return windowStarts(recipe.features, spacingOf(recipe), clip.frames).map((firstFrame) => ({
      excerpt: { features: clip.features, firstFrame, spans: [], tags: [] },
      blend: blends[index],
    }));
  });
  const windows = await score(parts.map(({ excerpt }) => excerpt));
  parts.forEach(({ excerpt, blend }, index) => blend.add(excerpt.firstFrame, windows[index]));
  return new Map(clips.map(({ name, path }, index) => [name, blends[index].upTo(features.get(path)!.seconds)]));
}

export function predictClips(scorer: Scorer, clips: NamedClip[]): Promise<Map<string, ClipScores>> {
  return scoreExcerpts(scorer, clips, async (excerpts) => {
    const chunks = Array.from({ length: Math.ceil(excerpts.length / CHUNK) }, async (_, index) => {
      const chunk = excerpts.slice(index * CHUNK, (index + 1) * CHUNK);
      const scores = await scorer.predict(chunk);
      return chunk.map((_, place) => windowOf(scores, place, chunk.length));
    });
    return (await Promise.all(chunks)).flat();
  });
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
