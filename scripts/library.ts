// `import ... from 'sedfleet'`. What is not exported here may change in any release.
import { evaluateCommand, type EvaluateOptions } from '../coordinator/cli/evaluate.js';
import { scoreCommand } from '../coordinator/cli/score.js';
import type { Score } from '../shared/metrics/score.js';

export { loadModel } from '../shared/detection/load.js';
export type { Detection, DetectOptions, Detector, LoadOptions } from '../shared/detection/load.js';
export type { SoundEvent } from '../shared/tables/labels.js';

export type { ClassScore, Score } from '../shared/metrics/score.js';

export { tfjs as tf } from '../shared/engine/tfjs.js';
export { z } from 'zod';
export * as layers from '../shared/models/custom/layers.js';
export { registerModel, useModelFiles } from '../shared/models/custom/registry.js';
export type { ModelDefinition, ModelKit } from '../shared/models/custom/registry.js';
export type { Model, Outputs, Pass } from '../shared/models/pass.js';

export { ExplainedError, InputError } from '../shared/errors.js';

/** Scores a model, or several as an ensemble, on a split of a data set: `test`, unless another is named. */
export const evaluate = (
  models: string | string[],
  { split = 'test', ...options }: Omit<EvaluateOptions, 'split'> & { split?: string },
): ReturnType<typeof evaluateCommand> => evaluateCommand([models].flat(), { ...options, split });

/** Scores any system's tables: a folder of `detections`, or one of frame `scores`. */
export const score: (tables: Omit<Parameters<typeof scoreCommand>[0], 'roc'>) => Score = scoreCommand;
