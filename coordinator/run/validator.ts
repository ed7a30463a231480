import type { ScoredSet } from '../../shared/data/dataset.js';
import type { PsdRoc } from '../../shared/metrics/roc-points.js';
import { taggingMacroF1 } from '../../shared/metrics/tagging.js';
import type { PostProcessing } from '../../shared/postprocess/settings.js';
import { outputFrames } from '../../shared/recipe/schema.js';
import type { WeightsName } from '../../shared/training/state.js';
import type { Vectors } from '../../shared/training/vectors.js';
import type { FinalScore } from '../events/types.js';
import type { Fleet } from '../fleet/fleet.js';
import type { Origin } from '../fleet/work.js';
import type { PreparedData } from './data.js';
import type { Figures, Predicted } from './judge.js';
import { judged } from './judging.js';
import { predictClips, referenceOf, type Scorer } from './scoring.js';

/** For one task's excerpts. A slower model only risks a second attempt on a worker that is idle. */
const PREDICTION_SECONDS = 1;

export interface Candidate {
  step: number;
  weights: Vectors;
}

export type Objective = Record<'objective' | 'weakF1', number> & Figures;

/** Scores a run's weights on the fleet. */
export class Validator {
  constructor(
    private readonly origin: Origin,
    private readonly data: PreparedData,
    private readonly fleet: Fleet,
    private readonly signal: AbortSignal,
  ) {}

  /** `objective` is what the official recipe chooses its checkpoint by. The test split plays no part. */
  async objective(candidate: Candidate, name: WeightsName): Promise<Objective> {
    return (await this.tune(this.scorer(candidate, name))).objective;
  }

  /** Tunes the post-processing on the tuning split, and scores the test split with and without it. */
  async finalScore(
    candidate: Candidate,
    name: WeightsName,
  ): Promise<{ score: FinalScore; postProcessing: PostProcessing; roc: PsdRoc }> {
    const scorer = this.scorer(candidate, name);
    const [{ objective, predicted }, test] = await Promise.all([
      this.tune(scorer),
      this.predict(scorer, this.data.test),
    ]);
    const { postProcessing, roc, test: score } = await judged('tuneAndTest', { tuning: predicted, test });
    const tuning = { objective: objective.objective, psds1: objective.psds1, psds2: objective.psds2 };
    return { score: { ...score, tuning }, postProcessing, roc };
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
    const figures = await judged('figures', predicted);
    return { objective: { objective: weakF1 + figures.intersectionF1, weakF1, ...figures }, predicted };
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
