import { lossNames } from '../recipe/schema.js';
import { lossTerms } from './losses.js';
import type { Job } from './plan.js';

/** Rises from exp(-5) to 1 over the ramp-up epochs. A stage that continues another has none to climb. */
export function ramp({ recipe, stepsPerEpoch, priorSteps }: Job, step: number): number {
  const length = priorSteps > 0 ? 0 : recipe.rampupEpochs * stepsPerEpoch;
  return step >= length ? 1 : Math.exp(-5 * (1 - step / length) ** 2);
}

/** The official scheduler first acts after step 1, which therefore runs at the full rate. */
export function learningRate(job: Job, step: number): number {
  return job.recipe.learningRate * (step === 1 ? 1 : ramp(job, step));
}

export function lossWeights(job: Job, step: number): number[] {
  return lossNames(job.recipe).map((name) => job.recipe.losses[name]! * (lossTerms[name].ramped ? ramp(job, step) : 1));
}
