import * as tf from '../engine/tfjs.js';
import type { TensorType } from '../engine/graph.js';
import { moduleText } from '../engine/hlo-text.js';
import { stableHloKernels } from '../engine/kernels/index.js';
import { trace } from '../engine/trace.js';
import { sha256 } from '../hash.js';
import type { Network } from './network.js';
import type { Outputs } from './pass.js';

/** More than one, so that an operation across clips shows. */
const CLIPS = 2;

const tensorsOf = ({ frames, clips, clipBranch, auxiliary }: Outputs): tf.Tensor[] =>
  [frames, clips, clipBranch, auxiliary?.frames, auxiliary?.clips].filter((output) => output !== undefined);

function programHash(
  { layout, inputShape }: Network,
  body: (weights: tf.Tensor[], input: tf.Tensor, keys: tf.Tensor) => tf.Tensor[],
): string {
  const types: TensorType[] = [
    { shape: [CLIPS, ...inputShape], type: 'f32' },
    { shape: [CLIPS], type: 'i32' },
    ...layout.entries.map(({ shape }): TensorType => ({ shape, type: 'f32' })),
  ];
  const graph = trace(([input, keys, ...weights]) => body(weights, input, keys), types, stableHloKernels);
  return sha256(JSON.stringify(layout.entries.map(({ name }) => name)), moduleText(graph));
}

/** All that decides a prediction, given the weights. */
export const inferenceHash = (network: Network): string =>
  programHash(network, (weights, input) =>
    tensorsOf(network.apply(weights, input, { batchStatistics: false, branches: false })),
  );

/** The backward pass is traced too: a stopped gradient leaves no mark on the forward one. */
function trainingHash(network: Network): string {
  const program = programHash(network, (weights, input, keys) => {
    const moments: tf.Tensor[] = [];
    const total = (): tf.Tensor => {
      const outputs = network.apply(weights, input, {
        batchStatistics: true,
        branches: true,
        noise: { keys, pass: 0 },
      });
      moments.push(...outputs.moments.flatMap(({ mean, variance }) => [mean, variance]).map(tf.keep));
      return tensorsOf(outputs).reduce((sum, output) => sum.add(output.square().sum()), tf.scalar(0));
    };
    const { value, grads } = tf.engine().gradients(total, weights, undefined, true);
    return [value, ...moments, ...grads.filter(Boolean)];
  });
  return sha256(JSON.stringify([network.layout.entries, network.layout.norms]), program);
}

export const fingerprintOf = (network: Network): string => sha256(trainingHash(network), inferenceHash(network));
