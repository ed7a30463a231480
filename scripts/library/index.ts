// `import ... from 'sedfleet'`. What is not exported here may change in any release.
export { fetchResults, status, submit, sweep, train, watch, type WorkOptions } from './work.js';
export type { RunEvent, RunResult } from '../../coordinator/events/types.js';
export type { Status, SweepReport } from '../../coordinator/status/types.js';

export { loadModel } from '../../shared/detection/load.js';
export type { Detection, DetectOptions, Detector, LoadOptions } from '../../shared/detection/load.js';
export type { SoundEvent } from '../../shared/tables/labels.js';

export { evaluate, score } from './scoring.js';
export type { ClassScore, Score } from '../../shared/metrics/score.js';

export { z } from 'zod';
export { tfjs as tf } from '../../shared/engine/tfjs.js';
export * as layers from '../../shared/models/custom/layers.js';
export { registerModel, useModelFiles } from '../../shared/models/custom/registry.js';
export type { ModelDefinition, ModelKit } from '../../shared/models/custom/registry.js';
export type { Model, Outputs, Pass } from '../../shared/models/pass.js';

export { ExplainedError, InputError } from '../../shared/errors.js';
