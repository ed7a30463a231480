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

/** Whether the trial is in the best 1 / `factor` at its latest rung. A tie goes on: early scores are often all 0. */
export function survives(trial: Trial, earlier: Trial[], factor: number): boolean {
  const rung = trial.rungs.length - 1;
  const rivals = earlier.filter(({ rungs }) => rungs.length > rung).map(({ rungs }) => rungs[rung]);
  const kept = Math.max(1, Math.floor((rivals.length + 1) / factor));
  return rivals.filter((value) => value > trial.rungs[rung]).length < kept;
}
