import { createNode } from '../graph.js';
import type { KernelTable } from './kernel.js';

const attributesFor = (epsilon: number): string =>
  `epsilon = ${epsilon.toExponential(9)} : f32, feature_index = 3 : i64`;

export const batchNormKernels: KernelTable = {
  TrainingBatchNorm: ({ x, scale, shift }, { epsilon }) =>
    createNode('batch_norm_training', [x, scale, shift], [x, scale, scale], { attributes: attributesFor(epsilon) }),

  TrainingBatchNormGrad: ({ x, scale, mean, variance, dy }, { epsilon }) =>
    createNode('batch_norm_grad', [x, scale, mean, variance, dy], [x, scale, scale], {
      attributes: attributesFor(epsilon),
    }),
};
