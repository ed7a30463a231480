// Catches the mistakes in a user's model that tracing would turn into a stack trace, or into a silently wrong result.
import * as tf from '../../engine/tfjs.js';
import { z } from 'zod';
import { sameShape } from '../../engine/graph.js';
import { InputError, messageOf } from '../../errors.js';
import type { CustomSettings } from '../../recipe/model-schema.js';
import { fingerprintOf } from '../fingerprint.js';
import type { Network } from '../network.js';
import type { Model, Outputs, Pass } from '../pass.js';
import { customModel, placeOf } from './registry.js';

function checkedSettings({ type, settings = {} }: CustomSettings): Record<string, unknown> {
  const shape = customModel(type).settings ?? {};
  const result = z.strictObject(shape).safeParse(settings);
  if (result.success) return result.data;
  const problems = result.error.issues.map(
    ({ path, message }) => `${['model.settings', ...path].join('.')}: ${message}`,
  );
  throw new InputError(`${problems.join('; ')} (${type} takes ${Object.keys(shape).join(', ') || 'no settings'})`);
}

function checkOutputs(outputs: Outputs, model: CustomSettings, pass: Pass, [clips, frames, classes]: number[]): void {
  const expect = (name: string, output: unknown, shape: number[]): void => {
    if (output instanceof tf.tfjs.Tensor && sameShape(output.shape, shape)) return;
    const axes = shape.length === 3 ? 'clips, frames after model.pooling, classes' : 'clips, classes';
    const got = output instanceof tf.tfjs.Tensor ? `[${output.shape}]` : 'no tensor';
    throw new Error(`its output ${name} must be [${shape}] (${axes}), but is ${got}`);
  };
  expect('frames', outputs?.frames, [clips, frames, classes]);
  expect('clips', outputs.clips, [clips, classes]);
  if (pass.branches && model.clipBranch) expect('clipBranch', outputs.clipBranch, [clips, classes]);
  if (pass.branches && model.auxiliaryPooling) {
    expect('auxiliary.frames', outputs.auxiliary?.frames, [clips, frames, classes]);
    expect('auxiliary.clips', outputs.auxiliary?.clips, [clips, classes]);
  }
}

function guardedPass(pass: Pass, names: Set<string>, norms: string[]): Pass {
  return {
    ...pass,
    parameter(name, shape, initial, uses) {
      if (names.has(name)) throw new Error(`it asks for the parameter ${name} twice; to share it, reuse the tensor`);
      names.add(name);
      if (!Number.isFinite(initial && ('constant' in initial ? initial.constant : initial.within))) {
        throw new Error(`the parameter ${name} must start as { within: BOUND } or { constant: VALUE }`);
      }
      const tensor = pass.parameter(name, shape, initial, uses);
      if (!tensor || !sameShape(tensor.shape, shape)) {
        throw new Error(`the parameter ${name} must be asked for in training, and have one shape in every pass`);
      }
      return tensor;
    },
    recordMoments(name, moments, count) {
      norms.push(name);
      pass.recordMoments(name, moments, count);
    },
    dropout(x, rate) {
      if (!(rate >= 0 && rate < 1)) throw new Error(`a dropout rate must be from 0 to below 1, not ${rate}`);
      return pass.dropout(x, rate);
    },
  };
}

function withoutVariables(forward: () => Outputs): Outputs {
  const engine = tf.engine();
  const { makeVariable } = engine;
  engine.makeVariable = () => {
    throw new Error('tf.layers and tf.variable make weights that would never be trained; use pass.parameter');
  };
  try {
    return forward();
  } finally {
    engine.makeVariable = makeVariable;
  }
}

export function guardedModel(settings: CustomSettings, frames: number, classes: number): Model {
  const model = customModel(settings.type).build({ ...settings, settings: checkedSettings(settings) }, classes);
  if (typeof model !== 'function') throw new Error('build must return a function of (pass, input)');
  return (pass, input) => {
    const [names, norms] = [new Set<string>(), [] as string[]];
    const outputs = withoutVariables(() => model(guardedPass(pass, names, norms), input));
    if (names.size === 0) throw new Error('it has nothing to train: ask for weights with pass.parameter');
    checkOutputs(outputs, settings, pass, [input.shape[0], frames, classes]);
    // A step packs the norms' moments into a tensor, which cannot be empty.
    if (pass.batchStatistics && norms.length === 0) {
      pass.recordMoments('idleNorm', { mean: tf.zeros([1]), variance: tf.ones([1]) }, 2);
    }
    return outputs;
  };
}

/** Traces the model both ways, so that what cannot run is refused before any work starts. */
export function vet(network: Network): Network {
  if (network.fingerprint() === fingerprintOf(network)) return network;
  throw new Error('it differs each time it is traced; random numbers would be frozen, so use pass.dropout');
}

function causeOf(error: unknown): string {
  const message = messageOf(error);
  if (/\bdropout_\b/.test(String((error as Error)?.stack))) return 'tf.dropout cannot be traced; use pass.dropout';
  const [, kernel] = /Kernel '(\w+)' not registered/.exec(message) ?? [];
  return kernel
    ? `the engine cannot compile the operation ${kernel}; docs/library.md lists those that it can`
    : message;
}

export function explainingFaults<Result>({ type }: CustomSettings, action: () => Result): Result {
  const { path } = customModel(type).source;
  const { stackTraceLimit } = Error;
  // Deep enough to reach the user's line from inside TensorFlow.js.
  Error.stackTraceLimit = 50;
  try {
    return action();
  } catch (error) {
    throw error instanceof InputError ? error : new InputError(`${type} in ${placeOf(error, path)}: ${causeOf(error)}`);
  } finally {
    Error.stackTraceLimit = stackTraceLimit;
  }
}
