// On a CPU, oneDNN's convolutions, norms and large products beat XLA's, so these kernels become stock TensorFlow ops.
import { sizeOf, type Value } from '../graph.js';
import { add, broadcastInDim, constant, convert, multiply, range, reshape, sliceAxis, splat } from '../hlo.js';
import { stableHloKernels } from '../kernels/index.js';
import type { Attributes, Kernel, KernelTable } from '../kernels/kernel.js';
import { windowOf } from '../kernels/products.js';
import { list } from './graph-def.js';
import { LARGE, stock } from './stock.js';

/** A product with so few terms is cheaper to work out wherever it is used than to store. */
const FEW_TERMS = 10;

/** The StableHLO lowering supplies the result's type, and is kept wherever `choose` gives nothing. */
function replacing(
  name: string,
  choose: (inputs: Record<string, Value>, attributes: Attributes, lowered: Value[]) => Value[] | undefined,
): KernelTable {
  const kernel: Kernel = (inputs, attributes) => {
    const lowered = stableHloKernels[name](inputs, attributes);
    const chosen = choose(inputs, attributes, [lowered].flat());
    return chosen ? (Array.isArray(lowered) ? chosen : chosen[0]) : lowered;
  };
  return { [name]: kernel };
}

const shapeTensor = (shape: number[]): Value => constant(shape, { shape: [shape.length], type: 'i32' });

function windowAttributes(input: number[], filter: number[], attributes: Attributes): Record<string, string> {
  const { strides, dilations, padding } = windowOf(input, filter, attributes);
  const steps = { strides: list('i', [1, ...strides, 1]), dilations: list('i', [1, ...dilations, 1]) };
  // TensorFlow gives a gradient to oneDNN only when its padding has a name.
  return typeof attributes.pad === 'string'
    ? { ...steps, padding: `s: "${attributes.pad.toUpperCase()}"` }
    : { ...steps, padding: 's: "EXPLICIT"', explicit_paddings: list('i', [0, 0, ...padding.flat(), 0, 0]) };
}

const convolution = ({ x, filter }: Record<string, Value>, attributes: Attributes, result: Value[]): Value[] =>
  stock('Conv2D', [x, filter], result, windowAttributes(x.shape, filter.shape, attributes));

/** `a` is [terms, rows] and `b` is [terms, columns]. */
function unrolledProduct(a: Value, b: Value, { shape, type }: Value): Value {
  const [left, right] = [a, b].map((x) => convert(x, 'f32'));
  const terms = range(a.shape[0]).map((index) =>
    multiply(
      broadcastInDim(reshape(sliceAxis(left, 0, index, 1), [shape[0]]), shape, [0]),
      broadcastInDim(reshape(sliceAxis(right, 0, index, 1), [shape[1]]), shape, [1]),
    ),
  );
  return convert(
    terms.reduce((sum, term) => add(sum, term)),
    type,
  );
}

function product({ a, b }: Record<string, Value>, { transposeA, transposeB }: Attributes, [result]: Value[]) {
  const terms = a.shape.at(transposeA ? -2 : -1)!;
  if (sizeOf(result.shape) * terms < LARGE * 16) return undefined;
  if (result.shape.length > 2) {
    return stock('BatchMatMulV2', [a, b], [result], { adj_x: `b: ${transposeA}`, adj_y: `b: ${transposeB}` });
  }
  if (terms <= FEW_TERMS && transposeA && !transposeB) return [unrolledProduct(a, b, result)];
  return stock('MatMul', [a, b], [result], { transpose_a: `b: ${transposeA}`, transpose_b: `b: ${transposeB}` });
}

const normAttributes = (epsilon: number) => ({ U: 'type: DT_FLOAT', epsilon: `f: ${epsilon}`, is_training: 'b: true' });
const nothing = (): Value => splat(0, { shape: [0], type: 'f32' });

export const stockKernels: KernelTable = {
  ...stableHloKernels,
  ...replacing('BatchMatMul', product),
  ...replacing('ExactMatMul', product),

  ...replacing('Conv2D', convolution),
  ...replacing('Convolve', convolution),
  ...replacing('Conv2DBackpropInput', ({ dy, filter }, attributes, result) => {
    const window = windowAttributes(attributes.inputShape, filter.shape, attributes);
    return stock('Conv2DBackpropInput', [shapeTensor(attributes.inputShape), filter, dy], result, window);
  }),
  ...replacing('Conv2DBackpropFilter', ({ x, dy }, attributes, result) => {
    const window = windowAttributes(x.shape, attributes.filterShape, attributes);
    return stock('Conv2DBackpropFilter', [x, shapeTensor(attributes.filterShape), dy], result, window);
  }),

  ...replacing('TrainingBatchNorm', ({ x, scale, shift }, { epsilon }) => {
    const inputs = [x, scale, shift, nothing(), nothing()];
    // Outputs 1 and 2 are for running statistics; 3 and 4 are the mean and the biased variance.
    const outputs = stock('FusedBatchNormV3', inputs, [x, scale, scale, scale, scale], normAttributes(epsilon));
    return [outputs[0], outputs[3], outputs[4]];
  }),
  ...replacing('TrainingBatchNormGrad', ({ x, scale, mean, variance, dy }, { epsilon }, results) =>
    stock('FusedBatchNormGradV3', [dy, x, scale, mean, variance, nothing()], results, normAttributes(epsilon)),
  ),
};
