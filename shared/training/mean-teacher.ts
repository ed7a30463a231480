import type { Tensor } from '@tensorflow/tfjs';
import type { Recipe } from '../recipe/schema.js';

type Settings = NonNullable<Recipe['teachers']['mean']>;

/** The student's share in the average. Early on it is a plain mean, so the random start is soon forgotten. */
export function studentShare({ decay }: Settings, step: number): number {
  return Math.max(1 / (step + 1), 1 - decay);
}

/** The official recipe averages before the optimiser's step, so its teacher `lags` by one update. */
export function averaged(
  { lags }: Settings,
  teacher: Tensor,
  student: { before: Tensor; after: Tensor },
  share: Tensor,
): Tensor {
  return teacher.add((lags ? student.before : student.after).sub(teacher).mul(share));
}
