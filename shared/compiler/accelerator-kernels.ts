// On a GPU most of a step is the wait for memory. These lowerings give the plain ones' results, to rounding, without
// storing or reading tensors that are cheaper to work out again. N: positions; C: channels.
import { copyNode, createNode, rewrite, sizeOf, type Value } from './graph.js';
import {
  add,
  binary,
  broadcastInDim,
  concatenate,
  constant,
  convert,
  divide,
  integers,
  matMul,
  multiply,
  pad,
  range,
  reduce,
  reduceTogether,
  region,
  scalar,
  reshape,
  sliceAxis,
  sourceOf,
  subtract,
  sumEach,
  unary,
} from './hlo.js';
import { stableHloKernels } from './kernels/index.js';
import type { Attributes, Kernel, KernelTable } from './kernels/kernel.js';

/** A first block's nine neighbours and a one. */
const FEW_IMAGES = 10;

const VIEWS = new Set(['broadcast_in_dim', 'reshape', 'slice']);
const COSTLY = new Set(['concatenate', 'convolution', 'dot_general', 'gather', 'parameter', 'reduce', 'while']);

const wide = (x: Value): Value => convert(x, 'f32');
/** XLA's simplifier cannot look through it. */
const stored = (x: Value): Value => unary('optimization_barrier', x);
const leadingAxes = ({ shape }: Value): number[] => range(shape.length - 1);
/** [R] to [R, columns]. */
const byRow = (x: Value, columns: number): Value => broadcastInDim(x, [x.shape[0], columns], [0]);

/** [N, C] to [C]. Summed in the shape that it came from, it is also a bias's gradient, and is worked out once. */
function columnSums(x: Value): Value {
  const source = sourceOf(x).shape.at(-1) === x.shape[1] ? sourceOf(x) : x;
  return reduce('add', wide(source), leadingAxes(source));
}

/**
 * `x` worked out anew from the smaller or costly tensors that it comes from. A barrier hides that these are the same,
 * or XLA would keep the large tensors between them in memory.
 */
function recomputed(x: Value): Value {
  const sources: Value[] = [];
  // A set visits what is added to it on the way.
  const needed = new Set([x]);
  for (const value of needed) {
    const { op, inputs, outputs, splat } = value.node;
    const isLarge = sizeOf(value.shape) >= sizeOf(x.shape);
    const isCheap = VIEWS.has(op) || splat !== undefined || (isLarge && !COSTLY.has(op) && outputs.length === 1);
    if (isCheap) inputs.forEach((input) => needed.add(input));
    else sources.push(value);
  }
  if (sources.length === 0 || sources[0] === x) return x;
  const hidden = createNode('optimization_barrier', sources, sources);
  const replaced = (input: Value): Value => hidden[sources.indexOf(input)] ?? input;
  const graph = { parameters: sources, results: [x] };
  return rewrite(graph, (node, inputsOf) => copyNode(node, inputsOf(node).map(replaced))).results[0];
}

/** Both moments come from one pass, and the result has the form that `productOfScaled` looks for. */
const batchNorm: Kernel = ({ x, scale, shift }, { epsilon }) => {
  const sums = sumEach([wide(x), multiply(wide(x), wide(x))], leadingAxes(x));
  const [mean, square] = sums.map((sum) => divide(sum, sizeOf(x.shape.slice(0, -1))));
  const variance = binary('maximum', subtract(square, multiply(mean, mean)), 0);
  const gain = multiply(scale, unary('rsqrt', add(variance, epsilon)));
  return [convert(add(multiply(wide(x), gain), subtract(shift, multiply(mean, gain))), x.type), mean, variance];
};

const batchNormGradient: Kernel = ({ x, scale, mean, variance, dy }, { epsilon }) => {
  const count = sizeOf(x.shape.slice(0, -1));
  const centred = subtract(wide(x), mean);
  const [dShift, alongCentred] = sumEach([wide(dy), multiply(wide(dy), centred)], leadingAxes(x));
  const inverse = unary('rsqrt', add(variance, epsilon));
  const slope = multiply(divide(alongCentred, count), multiply(inverse, inverse));
  const rest = subtract(subtract(wide(dy), divide(dShift, count)), multiply(centred, slope));
  return [convert(multiply(rest, multiply(scale, inverse)), x.type), multiply(alongCentred, inverse), dShift];
};

/** The operands of `x`, if it is `op` of a tensor and one number for each channel. */
function byChannel(op: string, { node, shape }: Value): [Value, Value] | undefined {
  const spread = node.op === op ? node.inputs[1].node : undefined;
  const isByChannel = spread?.op === 'broadcast_in_dim' && spread.attributes.endsWith(integers([shape.length - 1]));
  return isByChannel && spread.inputs[0].shape[0] === shape.at(-1) ? [node.inputs[0], spread.inputs[0]] : undefined;
}

/** Where `a` [N, C] is a norm's result, x * gain + offset, the product reads x, and that result is never stored. */
function productOfScaled(a: Value, b: Value, { transposeA, transposeB }: Attributes): Value | undefined {
  const [scaled, offset] = byChannel('add', sourceOf(a)) ?? [];
  const [unscaled, gain] = (scaled && byChannel('multiply', scaled)) ?? [];
  if (!unscaled || !gain || !offset || transposeB || a.shape[1] !== gain.shape[0]) return undefined;
  const x = reshape(convert(unscaled, a.type), a.shape);
  const [gains, offsets] = [gain, offset].map((vector) => byRow(vector, b.shape[1]));
  if (transposeA) return add(multiply(wide(matMul(x, b, { transposeA })), gains), multiply(offsets, columnSums(b)));
  const product = matMul(x, convert(multiply(wide(b), gains), b.type));
  return add(wide(product), reduce('add', multiply(wide(b), offsets), [0]));
}

/** The rows of an image that `totalsOf` adds first. It needs two or more on each side of them. */
const bandOf = (height: number): number | undefined =>
  [8, 4, 2].find((length) => height % (2 * length) === 0 && height > 2 * length);

/** The rows of `x` [rows, N] in their own shape, [clips, height, width], if it is a stack of a few images. */
function imagesOf(x: Value): Value[] | undefined {
  const { node, shape } = sourceOf(x);
  const isStack = node.op === 'concatenate' && shape.length === 4 && node.inputs.every((part) => part.shape[0] === 1);
  const fits = x.shape.length === 2 && x.shape[0] === shape[0] && shape[0] > 1 && shape[0] <= FEW_IMAGES;
  return isStack && fits && bandOf(shape[2])
    ? node.inputs.map((part) => reshape(wide(part), shape.slice(1)))
    : undefined;
}

/**
 * Sums each term times `factor` in one reduction. Its elements are the terms and the factor, standing for their
 * products, so XLA sees one use of the factor. With a use for each term it would rather store the factor than fuse it.
 */
function weightedSums(terms: Value[], factor: Value, axes: number[]): Value[] {
  const operands = [factor, ...terms];
  const starts = [scalar(1), ...terms.map(() => scalar(0))];
  const reducer = region([...starts, ...starts], (both) => {
    const [[left, ...lefts], [right, ...rights]] = [both.slice(0, operands.length), both.slice(operands.length)];
    return [scalar(1), ...lefts.map((term, at) => add(multiply(term, left), multiply(rights[at], right)))];
  });
  const [one, ...sums] = reduceTogether(operands, starts, reducer, axes);
  return sums.map((sum) => multiply(sum, one));
}

/**
 * The totals [terms, C] of tensors [clips, height, width, C], each times `factor` if there is one. XLA gives a sum over
 * axes that are not neighbours to its plain emitter, where a thread keeps a running total of each term. The band
 * lies within the height, so that no layout makes it the innermost axis: that sum would need too much shared memory.
 */
function totalsOf(terms: Value[], factor?: Value): Value {
  const [clips, height, width, channels] = terms[0].shape;
  const band = bandOf(height)!;
  const banded = (x: Value): Value => reshape(x, [clips, height / band / 2, band, 2, width, channels]);
  const parts = factor ? weightedSums(terms.map(banded), banded(factor), [0, 2]) : sumEach(terms.map(banded), [0, 2]);
  const columns = parts.map((part) => reshape(part, [(height / band) * width, channels]));
  return reshape(reduce('add', stored(concatenate(columns, 1)), [0]), [terms.length, channels]);
}

/** Where `a` is a stack of a few images, the product is plain arithmetic on them, and the stack is never stored. */
function productOfStack(a: Value, b: Value, { transposeA, transposeB }: Attributes): Value | undefined {
  const images = imagesOf(a);
  if (!images || transposeB) return undefined;
  const channels = b.shape[1];
  const shape = [...images[0].shape, channels];
  const spread = images.map((image) => broadcastInDim(image, shape, [0, 1, 2]));
  if (transposeA) {
    const terms = spread.map((image, row) => multiply(image, reshape(sliceAxis(wide(b), 0, row, 1), [channels])));
    return reshape(
      terms.reduce((sum, term) => add(sum, term)),
      [a.shape[1], channels],
    );
  }
  return totalsOf(spread, recomputed(reshape(wide(sourceOf(b)), shape)));
}

const product: Kernel = (inputs, attributes) => {
  const { a, b } = inputs;
  const areMatrices = a.shape.length === 2 && b.shape.length === 2;
  const result = areMatrices && (productOfStack(a, b, attributes) ?? productOfScaled(a, b, attributes));
  return result ? convert(result, a.type) : stableHloKernels.BatchMatMul(inputs, attributes);
};

/** A stack of a few images times its own transpose: each pair's total once, and then put in both of its places. */
const exactProduct: Kernel = (inputs, attributes) => {
  const images = inputs.a === inputs.b && !attributes.transposeA && attributes.transposeB && imagesOf(inputs.a);
  if (!images) return stableHloKernels.ExactMatMul(inputs, attributes);
  const { length } = images;
  const pairs = range(length).flatMap((row) => range(row + 1).map((column) => [row, column]));
  const totals = totalsOf(
    pairs.map(([row, column]) => reshape(multiply(images[row], images[column]), [...images[0].shape, 1])),
  );
  const places = pairs.flatMap(([row, column]) =>
    range(length ** 2).map((at) => Number(at === row * length + column || at === column * length + row)),
  );
  const placed = multiply(constant(places, { shape: [pairs.length, length ** 2], type: 'f32' }), totals);
  return reshape(reduce('add', placed, [0]), [length, length]);
};

/**
 * XLA knows a filter's gradient by a `dy` that is larger than the filter. Any other it runs as a forward convolution
 * with `dy` as its filter, which has too few outputs to fill a GPU. Rows of zeros change nothing.
 */
const filterGradient: Kernel = ({ x, dy }, attributes) => {
  const missing = [0, 1].map((axis) => Math.max(0, attributes.filterShape[axis] + 1 - dy.shape[axis + 1]));
  const grown = (image: Value): Value =>
    stored(
      pad(
        image,
        [0, ...missing, 0].map((length) => [0, length]),
      ),
    );
  const canGrow = attributes.pad === 'same' && attributes.strides === 1 && missing.some(Boolean);
  return stableHloKernels.Conv2DBackpropFilter(canGrow ? { x: grown(x), dy: grown(dy) } : { x, dy }, attributes);
};

export const acceleratorKernels: KernelTable = {
  ...stableHloKernels,
  BatchMatMul: product,
  Conv2DBackpropFilter: filterGradient,
  ExactMatMul: exactProduct,
  TrainingBatchNorm: batchNorm,
  TrainingBatchNormGrad: batchNormGradient,
};
