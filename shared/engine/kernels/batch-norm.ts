import { createNode, type Value } from '../graph.js';
import { convert } from '../hlo.js';
import type { KernelTable } from './kernel.js';

/** Gives a tensor like `x` and two like `scale`. It works in float32 even where `x` is stored narrower. */
function norm(op: string, [x, scale, ...rest]: Value[], epsilon: number): Value[] {
  const inputs = [x, scale, ...rest].map((input) => convert(input, 'f32'));
  const attributes = `epsilon = ${epsilon.toExponential(9)} : f32, feature_index = 3 : i64`;
  const [large, ...perChannel] = createNode(op, inputs, [inputs[0], scale, scale], { attributes });
  return [convert(large, x.type), ...perChannel];
}

export const batchNormKernels: KernelTable = {
  TrainingBatchNorm: ({ x, scale, shift }, { epsilon }) => norm('batch_norm_training', [x, scale, shift], epsilon),
  TrainingBatchNormGrad: ({ x, scale, mean, variance, dy }, { epsilon }) =>
    norm('batch_norm_grad', [x, scale, mean, variance, dy], epsilon),
};
