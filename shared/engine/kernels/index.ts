import { batchNormKernels } from './batch-norm.js';
import { elementwiseKernels } from './elementwise.js';
import { geluKernels } from './gelu.js';
import { gruKernels } from './gru.js';
import type { KernelTable } from './kernel.js';
import { poolingKernels } from './pooling.js';
import { productKernels } from './products.js';
import { reductionKernels } from './reductions.js';
import { shapeKernels } from './shapes.js';
import { signalKernels } from './signals.js';

/** Lowers each supported TensorFlow.js kernel, and each of ours (ops.ts), to StableHLO. */
export const stableHloKernels: KernelTable = {
  ...elementwiseKernels,
  ...geluKernels,
  ...shapeKernels,
  ...reductionKernels,
  ...productKernels,
  ...poolingKernels,
  ...batchNormKernels,
  ...gruKernels,
  ...signalKernels,
};
