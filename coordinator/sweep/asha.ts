// Early stopping by asynchronous successive halving (Li et al., 2020, arXiv 1810.05934). A trial is compared with the
// trials before it and never with later ones, so that the order in which workers finish changes nothing.
import { InputError } from '../../shared/errors.js';
import type { Stage } from '../../shared/recipe/stages.js';
import type { DataSource } from '../run/data-source.js';
import { stepsIn } from '../run/planner.js';
import type { Trial } from '../store/records.js';
import type { SweepSpec } from './spec.js';

export function rungStage({ stopping }: SweepSpec, stages: Stage[]): number {
  const index =
    stopping?.stage === undefined ? stages.length - 1 : stages.findIndex(({ name }) => name === stopping.stage);
  if (index >= 0) return index;
  throw new InputError(`stopping.stage: the stages are ${stages.map(({ name }) => name).join(', ')}`);
}

/** The trial's stages as far as this rung, or nothing if the rung lies at or past their end. */
export function cutAtRung(spec: SweepSpec, stages: Stage[], rung: number, data: DataSource): Stage[] | undefined {
  if (!spec.stopping) return undefined;
  const index = rungStage(spec, stages);
  const epochs = spec.stopping.minEpochs * spec.stopping.factor ** rung;
  const stage = stages[index];
  const [recipe, dataset] = [{ ...stage.recipe, epochs }, data.dataset(stage.recipe)];
  if (stepsIn(recipe, dataset) >= stepsIn(stage.recipe, dataset)) return undefined;
  return [...stages.slice(0, index), { ...stage, recipe }];
}

/** How many of the scores, which are in falling order, lie above this one. */
function countAbove(scores: number[], score: number): number {
  let [low, high] = [0, scores.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (scores[middle] > score) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Trials mostly ask in their order, so each rung's scores are gathered once. */
export class Rungs {
  /** For each rung, the scores of the first `counted` trials, of those that reached it. */
  private readonly rungs: { counted: number; scores: number[] }[] = [];

  constructor(private readonly trials: Trial[]) {}

  /**
   * Whether the trial is in the best 1 / `factor` at its latest rung, which those before it have reached if they ever
   * will. A tie goes on: early scores are often all 0.
   */
  survives({ number, rungs: own }: Trial, factor: number): boolean {
    const index = own.length - 1;
    if (!this.rungs[index] || this.rungs[index].counted >= number) this.rungs[index] = { counted: 0, scores: [] };
    const rung = this.rungs[index];
    for (; rung.counted < number - 1; rung.counted++) {
      const score = this.trials[rung.counted].rungs.at(index);
      if (score !== undefined) rung.scores.splice(countAbove(rung.scores, score), 0, score);
    }
    return countAbove(rung.scores, own[index]) < Math.max(1, Math.floor((rung.scores.length + 1) / factor));
  }
}
