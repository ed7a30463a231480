import { evaluateCommand, type EvaluateOptions } from '../../coordinator/cli/evaluate.js';
import { scoreCommand } from '../../coordinator/cli/score.js';
import type { Score } from '../../shared/metrics/score.js';

/** Scores a model, or several as an ensemble, on a split of a data set: `test`, unless another is named. */
export const evaluate = (
  models: string | string[],
  { split = 'test', ...options }: Omit<EvaluateOptions, 'split'> & { split?: string },
): ReturnType<typeof evaluateCommand> => evaluateCommand([models].flat(), { ...options, split });

/** Scores any system's tables: a folder of `detections`, or one of frame `scores`. */
export const score: (tables: Omit<Parameters<typeof scoreCommand>[0], 'roc'>) => Score = scoreCommand;
