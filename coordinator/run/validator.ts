import type { ScoredSet } from '../../shared/data/dataset.js';
import { taggingMacroF1 } from '../../shared/metrics/tagging.js';
import type { PostProcessing } from '../../shared/postprocess/settings.js';
import { outputFrames } from '../../shared/recipe/schema.js';
import type { WeightsName } from '../../shared/training/state.js';
import type { Vectors } from '../../shared/training/vectors.js';
import type { FinalScore } from '../events/types.js';
import type { Fleet } from '../fleet/fleet.js';
import type { Origin } from '../fleet/work.js';
import type { PreparedData } from './data.js';
import type { Predicted } from './judge.js';
import { judged } from './judging.js';
import { predictClips, referenceOf, type Scorer } from './scoring.js';

/** For one task's excerpts. A slower model only risks a second attempt on a worker that is idle. */
const PREDICTION_SECONDS = 1;

export interface Candidate {
  step: number;
  weights: Vectors;
}

export type Objective = Record<'objective' | 'weakF1' | 'intersectionF1', number>;

/** Scores a run's weights on the fleet. */
export class Validator {
  constructor(
    private readonly origin: Origin,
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
    const scorer = this.scorer(candidate, name);
    const [{ objective, predicted }, test] = await Promise.all([
      this.tune(scorer),
      this.predict(scorer, this.data.test),
    ]);
    const { postProcessing, tuning, test: score } = await judged('tuneAndTest', { tuning: predicted, test });
    return { score: { ...score, tuning: { objective: objective.objective, ...tuning } }, postProcessing };
  }

  private async predict(scorer: Scorer, set: ScoredSet): Promise<Predicted> {
    const { classes, features } = this.data;
    return { reference: referenceOf(set, features), classes, scores: await predictClips(scorer, set.clips) };
  }

  private async tune(scorer: Scorer): Promise<{ objective: Objective; predicted: Predicted }> {
    const { tuning, weakHeldOut, classes } = this.data;
    const [predicted, weak] = await Promise.all([this.predict(scorer, tuning), predictClips(scorer, weakHeldOut)]);
    const truth = weakHeldOut.map(({ tags }) => tags);
    const weakF1 = taggingMacroF1(
      truth,
      classes,
      weakHeldOut.map(({ name }) => weak.get(name)!.tags),
    );
    const intersectionF1 = await judged('intersectionF1', predicted);
    return { objective: { objective: weakF1 + intersectionF1, weakF1, intersectionF1 }, predicted };
  }

  private scorer({ step, weights }: Candidate, name: WeightsName): Scorer {
    const { origin, data, fleet, signal } = this;
    const { recipe, classCount } = origin.job;
    return {
      recipe,
      classes: data.classes,
      features: data.features,
      async predict(excerpts) {
        const assignment = {
          task: { prediction: { weights: name, excerpts } },
          vectors: { [name]: weights[name] },
          expectedSeconds: PREDICTION_SECONDS,
          sizes: { frames: excerpts.length * outputFrames(recipe) * classCount, clips: excerpts.length * classCount },
          step,
        };
        const work = {
          label: `scoring step ${step}`,
          kind: 'prediction' as const,
          origin,
          assignment: () => assignment,
        };
        const { vectors } = await fleet.run(work, signal);
        return { frames: vectors.frames, clips: vectors.clips };
      },
    };
  }
}
