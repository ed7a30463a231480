import { backend_util, util } from '../tfjs.js';
import { sizeOf, type Value } from '../graph.js';
import { divide, reduce, reshape, subtract, unary } from '../hlo.js';
import type { Attributes, KernelTable } from './kernel.js';

type Over = Pick<Attributes, 'axis' | 'keepDims'>;

function reduceOver(op: Parameters<typeof reduce>[0], x: Value, { axis, keepDims }: Over): Value {
  const axes = util.parseAxisParam(axis, x.shape).toSorted((a, b) => a - b);
  const result = reduce(op, x, axes);
  return keepDims ? reshape(result, backend_util.expandShapeToKeepDim(result.shape, axes)) : result;
}

export const reductionKernels: KernelTable = {
  Max: ({ x }, attributes) => {
    // Alone among the reductions, Max calls its axes by another name.
    const { reductionIndices } = attributes as Attributes & { reductionIndices: number };
    return reduceOver('maximum', x, { axis: reductionIndices, keepDims: attributes.keepDims });
  },
  Mean: ({ x }, over) => {
    const sum = reduceOver('add', x, over);
    return divide(sum, sizeOf(x.shape) / sizeOf(sum.shape));
  },
  Min: ({ x }, over) => reduceOver('minimum', x, over),
  Softmax: ({ logits }, { dim }) => {
    const over = { axis: dim, keepDims: true };
    const powers = unary('exponential', subtract(logits, reduceOver('maximum', logits, over)));
    return divide(powers, reduceOver('add', powers, over));
  },
  Sum: ({ x }, over) => reduceOver('add', x, over),
};
