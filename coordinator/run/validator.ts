import { intersectionMacroF1, scoreFrames, type Score } from '../../shared/metrics/score.js';
import { taggingMacroF1 } from '../../shared/metrics/tagging.js';
import { outputFrames } from '../../shared/recipe/schema.js';
import type { WeightsName } from '../../shared/storage/model-file.js';
import type { Job } from '../../shared/training/plan.js';
import type { Weights } from '../../shared/training/state.js';
import type { FinalScore } from '../events/types.js';
import type { Fleet } from '../fleet/fleet.js';
import { FIRST_TASK_SECONDS } from '../fleet/work.js';
import type { PreparedData } from './data.js';
import { MEDIAN_FRAMES, predictClips, referenceOf, type ClipScores, type Scorer } from './scoring.js';

export interface Candidate {
  step: number;
  weights: Weights<Float32Array>;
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

  async finalScore(candidate: Candidate, name: WeightsName): Promise<FinalScore> {
    const { data } = this;
    const scorer = this.scorer(candidate, name);
    const [tuning, test] = await Promise.all([this.tune(scorer), predictClips(scorer, data.test.clips)]);
    const { psds1, psds2 } = this.score('tuning', tuning.scores);
    return { ...this.score('test', test), tuning: { objective: tuning.objective.objective, psds1, psds2 } };
  }

  private score(split: 'tuning' | 'test', scores: Map<string, ClipScores>): Score {
    const { data } = this;
    return scoreFrames(referenceOf(data[split], data.features), data.classes, scores, {
      exact: false,
      medianFrames: MEDIAN_FRAMES,
    });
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
    const intersectionF1 = intersectionMacroF1(referenceOf(tuning, features), classes, scores, MEDIAN_FRAMES);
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
