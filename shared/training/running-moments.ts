import * as tf from '../engine/tfjs.js';
import type { Moments } from '../engine/ops.js';
import type { Layout } from '../models/layout.js';

/** The official baseline's, in PyTorch's sense: the running statistics are almost those of the last batch. */
const MOMENTUM = 0.99;

/** In order, so that the last bits do not depend on which shard finished first. */
export const sumInOrder = (parts: tf.Tensor[]): tf.Tensor => parts.reduce((sum, part) => sum.add(part));

/** All means, then all variances, as in a weight vector. */
export function packMoments(moments: Moments[]): tf.Tensor {
  return tf.concat([...moments.map(({ mean }) => mean), ...moments.map(({ variance }) => variance)]);
}

/** Pools the packed moments of equal shards into the whole batch's, and moves the running ones toward them. */
export function updatedMoments(layout: Layout, clips: number, running: tf.Tensor, shards: tf.Tensor[]): tf.Tensor {
  const parts = shards.map((packed) => packed.split(2));
  const mean = sumInOrder(parts.map(([own]) => own)).div(shards.length);
  const variance = sumInOrder(parts.map(([own, spread]) => spread.add(own.sub(mean).square()))).div(shards.length);
  const unbiasing = layout.norms.flatMap(({ channels, countPerClip }) =>
    Array<number>(channels).fill(1 / (1 - 1 / (countPerClip * clips))),
  );
  return running.mul(1 - MOMENTUM).add(tf.concat([mean, variance.mul(unbiasing)]).mul(MOMENTUM));
}
