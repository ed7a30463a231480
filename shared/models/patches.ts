// A 3x3 convolution of a single channel is linear in nine numbers, and so is any linear map after it. Working from
// those keeps a model's largest tensors out of memory. B: clips; F: mels; T: time; C: channels; N = B F T.
import * as tf from '../engine/tfjs.js';
import type { Affine } from './layers.js';

/** [B, F, T, 1] to [10, N]: each position's nine neighbours less `centre`, and a one to carry offsets. */
export function patchesOf(x: tf.Tensor, centre: tf.Tensor | number = 0): tf.Tensor {
  const shape = x.shape.slice(0, 3);
  const padded = tf
    .pad(x.reshape(shape), [
      [0, 0],
      [1, 1],
      [1, 1],
    ])
    .sub(centre);
  const shifts = [0, 1, 2].flatMap((mel) => [0, 1, 2].map((time) => padded.slice([0, mel, time], shape)));
  return tf.stack([...shifts, tf.fill(shape, 1)]).reshape([10, -1]);
}

/** A filter and its bias as [10, C]. */
export function coefficientsOf({ weights, bias }: Affine): tf.Tensor {
  return tf.concat([weights.reshape([9, -1]), bias.expandDims(0)]);
}

/** [B, F, T, C], for the `x` that the patches are from. */
export function applyToPatches(x: tf.Tensor, patches: tf.Tensor, coefficients: tf.Tensor): tf.Tensor {
  return tf.matMul(patches, coefficients, true).reshape([...x.shape.slice(0, 3), -1]);
}
