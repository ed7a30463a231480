import * as tf from '../engine/tfjs.js';

const [MEAN_DECAY, SQUARE_DECAY, EPSILON] = [0.9, 0.999, 1e-8];

export interface AdamState {
  parameters: tf.Tensor;
  mean: tf.Tensor;
  square: tf.Tensor;
}

/** The step size and the divisor of the gradient's root mean square, with the bias corrections in float64. */
export function adamScalars(learningRate: number, step: number): number[] {
  return [learningRate / (1 - MEAN_DECAY ** step), Math.sqrt(1 - SQUARE_DECAY ** step)];
}

export function adam(before: AdamState, gradient: tf.Tensor, [stepSize, correction]: tf.Tensor[]): AdamState {
  const mean = before.mean.mul(MEAN_DECAY).add(gradient.mul(1 - MEAN_DECAY));
  const square = before.square.mul(SQUARE_DECAY).add(gradient.square().mul(1 - SQUARE_DECAY));
  const change = mean.div(square.sqrt().div(correction).add(EPSILON)).mul(stepSize);
  return { parameters: before.parameters.sub(change), mean, square };
}
