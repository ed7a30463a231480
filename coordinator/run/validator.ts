import { intersectionMacroF1 } from '../../shared/metrics/score.js';
import { taggingMacroF1 } from '../../shared/metrics/tagging.js';
import { DEFAULT_MEDIAN_FRAMES, type PostProcessing } from '../../shared/postprocess/settings.js';
import { tunePostProcessing } from '../../shared/postprocess/tune.js';
import { outputFrames } from '../../shared/recipe/schema.js';
import type { Job } from '../../shared/training/plan.js';
import type { WeightsName } from '../../shared/training/state.js';
import type { Vectors } from '../../shared/training/vectors.js';
import type { FinalScore } from '../events/types.js';
import type { Fleet } from '../fleet/fleet.js';
import { FIRST_TASK_SECONDS } from '../fleet/work.js';
import type { PreparedData } from './data.js';
import { predictClips, referenceOf, scoreBothWays, type ClipScores, type Scorer } from './scoring.js';

export interface Candidate {
  step: number;
  weights: Vectors;
}

export type Objective = Record<'objective' | 'weakF1' | 'intersectionF1', number>;

/** Scores a run's weights on the fleet. */
export class Validator {
  constructor(
    private readonly job: Job,
    private readonly data: PreparedData,
    private readonly fleet: Fleet,
    private readonly signal: AbortSignal,
  ) {}

  /** What the official recipe chooses its checkpoint by. The test split plays no part. */
  async objective(candidate: Candidate, name: WeightsName): Promise<Objective> {
    return (await this.tune(this.scorer(candidate, name))).objective;
  }

  /** Tunes the post-processing on the tuning split, and scores the test split with and without it. */
  async finalScore(
    candidate: Candidate,
    name: WeightsName,
  ): Promise<{ score: FinalScore; postProcessing: PostProcessing }> {
    const { data } = this;
    const { classes, features } = data;
    const scorer = this.scorer(candidate, name);
    const [{ objective, scores }, test] = await Promise.all([this.tune(scorer), predictClips(scorer, data.test.clips)]);
    const reference = referenceOf(data.tuning, features);
    const postProcessing = tunePostProcessing(reference, classes, scores);
    const { psds1, psds2 } = scoreBothWays(reference, classes, scores, undefined);
    const score = scoreBothWays(referenceOf(data.test, features), classes, test, postProcessing);
    return { score: { ...score, tuning: { objective: objective.objective, psds1, psds2 } }, postProcessing };
  }

  private async tune(scorer: Scorer): Promise<{ objective: Objective; scores: Map<string, ClipScores> }> {
    const { tuning, weakHeldOut, classes, features } = this.data;
    const [scores, weak] = await Promise.all([tuning.clips, weakHeldOut].map((clips) => predictClips(scorer, clips)));
    const truth = weakHeldOut.map(({ tags }) => tags);
    const weakF1 = taggingMacroF1(
      truth,
      classes,
      weakHeldOut.map(({ name }) => weak.get(name)!.tags),
    );
    const intersectionF1 = intersectionMacroF1(referenceOf(tuning, features), classes, scores, DEFAULT_MEDIAN_FRAMES);
    return { objective: { objective: weakF1 + intersectionF1, weakF1, intersectionF1 }, scores };
  }

  private scorer({ step, weights }: Candidate, name: WeightsName): Scorer {
    const { job, data, fleet, signal } = this;
    const { recipe, classCount } = job;
    return {
      recipe,
      classes: data.classes,
      features: data.features,
      async predict(excerpts) {
        const assignment = {
          task: { prediction: { weights: name, excerpts } },
          vectors: { [name]: weights[name] },
          expectedSeconds: FIRST_TASK_SECONDS,
          sizes: { frames: excerpts.length * outputFrames(recipe) * classCount, clips: excerpts.length * classCount },
          step,
        };
        const { vectors } = await fleet.run(
          { label: `scoring step ${step}`, job, assignment: () => assignment },
          signal,
        );
        return { frames: vectors.frames, clips: vectors.clips };
      },
    };
  }
}
