import * as tf from '../engine/tfjs.js';
import type { Graph } from '../engine/graph.js';
import { stableHloKernels } from '../engine/kernels/index.js';
import { vector, type HostTensor } from '../engine/runtime.js';
import { trace } from '../engine/trace.js';
import { melConstants, melMagnitudes } from '../features/mel.js';
import { windowRows } from '../features/windows.js';
import { Network } from '../models/network.js';
import { scoresOf } from '../models/prediction.js';
import { clipFrames, clipSamples, type FeatureSettings, type Recipe } from '../recipe/schema.js';

/** What `AudioWindows` gives for audio of a clip's length. */
function mirrored(audio: tf.Tensor, settings: FeatureSettings): tf.Tensor {
  const [margin, rows] = [settings.window / 2, windowRows(settings)];
  const [before, after] = [1, audio.size - 1 - margin].map((first) => audio.slice(first, margin).reverse());
  const padded = tf.concat([before, audio, after, tf.fill([settings.hop], 0)]);
  return padded.slice(0, rows * settings.hop).reshape([rows, settings.hop]);
}

/** One float32 module from a clip's samples, and then `constants`, to [frames, classes] and [classes]. */
export function clipProgram(
  recipe: Recipe,
  classCount: number,
  weights: Float32Array,
): { graph: Graph; constants: HostTensor[] } {
  const { features } = recipe;
  const network = Network.of(recipe, classCount);
  const { taper, filters } = melConstants(features);
  const constants = [taper, filters, vector(weights)];
  const body = ([audio, taper, filters, weights]: tf.Tensor[]): tf.Tensor[] => {
    const magnitudes = melMagnitudes(mirrored(audio, features), taper, filters, clipFrames(features));
    const { frames, clips } = scoresOf(network, weights, magnitudes.expandDims(0));
    return [frames.squeeze([0]), clips.squeeze([0])];
  };
  const shapes = [[clipSamples(features)], ...constants.map(({ shape }) => shape)];
  const types = shapes.map((shape) => ({ shape, type: 'f32' as const }));
  return { graph: trace(body, types, stableHloKernels), constants };
}
