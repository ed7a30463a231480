// On a CPU, oneDNN's convolutions, norms and large products beat XLA's, so these kernels become stock TensorFlow ops.
import { sizeOf, type Value } from '../../compiler/graph.js';
import { add, broadcastInDim, convert, multiply, range, reshape, sliceAxis, splat } from '../../compiler/hlo.js';
import { stableHloKernels } from '../../compiler/kernels/index.js';
import type { Attributes, Kernel, KernelTable } from '../../compiler/kernels/kernel.js';
import { windowOf } from '../../compiler/kernels/products.js';
import { gcd } from '../../util/vectors.js';
import { withGroups } from './grouped-kernels.js';
import { dataType, integers } from './graph-def.js';
import { withPatches } from './patches.js';
import { sigmoid } from './sigmoid.js';
import { BATCHES, fusableAs, inMemory, LARGE, shapeTensor, stock } from './stock.js';
import { withWinograd } from './winograd.js';

/** A product with so few terms is cheaper to work out wherever it is used than to store. */
const FEW_TERMS = 10;

/** Up to this many channels, a layer's bfloat16 gradient is quicker as a 1x1 convolution's than as a product. */
const NARROW = 32;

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

function windowAttributes(input: number[], filter: number[], attributes: Attributes): Record<string, object> {
  const { strides, dilations, padding } = windowOf(input, filter, attributes);
  const steps = { strides: integers([1, ...strides, 1]), dilations: integers([1, ...dilations, 1]) };
  // TensorFlow gives a gradient to oneDNN only when its padding has a name.
  return typeof attributes.pad === 'string'
    ? { ...steps, padding: { s: attributes.pad.toUpperCase() } }
    : { ...steps, padding: { s: 'EXPLICIT' }, explicit_paddings: integers([0, 0, ...padding.flat(), 0, 0]) };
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

/** `a` is [terms, rows] and `b` is [terms, columns]. */
function asFilterGradient(a: Value, b: Value, { shape, type }: Value): Value {
  const [terms, filter] = [a.shape[0], [1, 1, ...shape]];
  const parts = gcd(terms, BATCHES);
  const rows = gcd(terms / parts, 64);
  const [x, dy] = [a, b].map((own) => reshape(own, [parts, rows, terms / parts / rows, own.shape[1]]));
  const window = windowAttributes(x.shape, filter, { strides: 1, pad: 'valid' } as Attributes);
  return reshape(
    stock('Conv2DBackpropFilter', [x, shapeTensor(filter), dy], [{ shape: filter, type }], window)[0],
    shape,
  );
}

function product({ a, b }: Record<string, Value>, { transposeA, transposeB }: Attributes, [result]: Value[]) {
  const terms = a.shape.at(transposeA ? -2 : -1)!;
  if (sizeOf(result.shape) * terms < LARGE * 16) return undefined;
  if (result.shape.length > 2) {
    return stock('BatchMatMulV2', [a, b], [result], { adj_x: { b: transposeA }, adj_y: { b: transposeB } });
  }
  if (terms <= FEW_TERMS && transposeA && !transposeB) return [unrolledProduct(a, b, result)];
  if (transposeA && !transposeB && result.type === 'bf16' && sizeOf(result.shape) <= NARROW ** 2) {
    return [asFilterGradient(a, b, result)];
  }
  const attributes = { transpose_a: { b: transposeA }, transpose_b: { b: transposeB } };
  const [matrix] = stock('MatMul', [a, b], [result], attributes);
  // Only a backbone's layers have their weights as [outputs, inputs].
  const isLayer = transposeB && !transposeA && result.type === 'f32';
  return [isLayer ? fusableAs({ op: '_MklNativeFusedMatMul', attributes, channelAxis: 0 }, matrix) : matrix];
}

const normAttributes = (epsilon: number) => ({
  U: dataType({ type: 'f32' }),
  epsilon: { f: epsilon },
  is_training: { b: true },
});
const nothing = (): Value => splat(0, { shape: [0], type: 'f32' });

const directKernels: KernelTable = {
  ...stableHloKernels,
  KeepInMemory: ({ x }) => inMemory(x),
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

  ...replacing('LayerNorm', ({ x, scale, shift }, { epsilon }) => {
    if (sizeOf(x.shape) < LARGE) return undefined;
    const rows = reshape(x, [sizeOf(x.shape.slice(0, -1)), x.shape.at(-1)!]);
    return [reshape(stock('_MklLayerNorm', [rows, scale, shift], [rows], { epsilon: { f: epsilon } })[0], x.shape)];
  }),
  ...replacing('Sigmoid', ({ x }) => (x.shape.length === 4 && sizeOf(x.shape) >= LARGE ? [sigmoid(x)] : undefined)),
  // Attention's, over long rows.
  ...replacing('Softmax', ({ logits }, _, result) =>
    logits.shape[3] >= 32 && sizeOf(logits.shape) >= LARGE ? stock('Softmax', [logits], result) : undefined,
  ),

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

export const stockKernels = withGroups(withWinograd(withPatches(directKernels)));
