// `import ... from 'sedfleet'`. What is not exported here may change in any release.
export { loadModel } from '../shared/detection/load.js';
export type { Detection, DetectOptions, Detector, LoadOptions } from '../shared/detection/load.js';
export type { SoundEvent } from '../shared/tables/labels.js';

export { evaluateCommand as evaluate } from '../coordinator/cli/evaluate.js';
export { scoreCommand as score } from '../coordinator/cli/score.js';
export type { ClassScore, Score } from '../shared/metrics/score.js';

export * as tf from '@tensorflow/tfjs';
export { z } from 'zod';
export * as layers from '../shared/models/custom/layers.js';
export { registerModel, useModelFiles } from '../shared/models/custom/registry.js';
export type { ModelDefinition, ModelKit } from '../shared/models/custom/registry.js';
export type { Model, Outputs, Pass } from '../shared/models/pass.js';

export { ExplainedError, InputError } from '../shared/errors.js';
