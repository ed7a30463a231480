// The numbers that change from step to step. They are the programs' inputs, so that stages that differ only in them
// share their programs.
import { learns } from './groups.js';
import type { StageSpec } from './plan.js';
import { setupOf, type Average, type StageModel } from './setup.js';

export const learningRate = (spec: StageSpec, step: number): number =>
  spec.recipe.learningRate * setupOf(spec).schedule(spec, step);

export const lossWeights = (spec: StageSpec, step: number): number[] =>
  setupOf(spec).terms.map(({ weight, schedule }) => weight * schedule(spec, step));

/** The steps that a model, or its optimiser, has taken with this one. */
function ageOf(
  { recipe, priorSteps, optimiserSteps = priorSteps }: StageSpec,
  model: StageModel,
  step: number,
): number {
  return step + (model.borrowed || recipe.restart ? 0 : model.role === 'learns' ? optimiserSteps : priorSteps);
}

/** An average's share of the new. Early on it is a plain mean, so the random start is soon forgotten. */
export const averageShare = (spec: StageSpec, model: Average, step: number): number =>
  Math.max(1 / (ageOf(spec, model, step) + 1), 1 - model.decay);

/**
 * Any limit on the gradient's norm. Then for each model in order: the optimiser's scalars for each group that learns,
 * or an average's share of the new.
 */
export function updateScalars(spec: StageSpec, step: number): number[] {
  const setup = setupOf(spec);
  const rate = learningRate(setup, step);
  const { recipe } = spec;
  const scalars = recipe.clipGradient ? [recipe.clipGradient] : [];
  for (const model of setup.models) {
    if (model.role === 'averages') scalars.push(averageShare(spec, model, step));
    if (model.role !== 'learns') continue;
    const age = ageOf(spec, model, step);
    for (const group of model.groups.filter(learns)) scalars.push(...setup.optimiser.scalars(rate * group.rate!, age));
  }
  return scalars;
}
