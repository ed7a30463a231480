// A first block multiplies by its input's patches: [10, N], each position's nine neighbours and a one. These products
// read the padded image instead, which is a ninth of the size. B: clips; F: mels; T: time; C: channels; N = B F T.
import { sizeOf, type Value } from '../../compiler/graph.js';
import {
  add,
  behindReshape,
  broadcastInDim,
  compare,
  concatenate,
  convert,
  iota,
  multiply,
  range,
  reduce,
  reshape,
  select,
  slice,
  sliceAxis,
  sourceOf,
  splat,
} from '../../compiler/hlo.js';
import type { KernelTable } from '../../compiler/kernels/kernel.js';
import { integers } from './graph-def.js';
import { inMemory, ONE_DNN, shapeTensor, stock } from './stock.js';

const [TAPS, NEIGHBOURS, ROWS] = [3, 9, 10];
/** Fewer positions are not worth a stock op. */
const LEAST_POSITIONS = 2 ** 13;

/** [B, F + 2, T + 2] to nine of [B, F, T]. */
function neighboursIn(padded: Value): Value[] {
  const [clips, mels, frames] = padded.shape;
  const shape = [clips, mels - TAPS + 1, frames - TAPS + 1];
  return range(NEIGHBOURS).map((at) => slice(padded, [0, Math.floor(at / TAPS), at % TAPS], shape));
}

/** The padded image, if `x` is its patches. */
function imageOf(x: Value): Value | undefined {
  const { node } = sourceOf(x);
  const isStack = node.op === 'concatenate' && node.inputs.length === ROWS && node.inputs[NEIGHBOURS].node.splat === 1;
  if (!isStack || x.shape.length !== 2 || x.shape[0] !== ROWS || x.shape[1] < LEAST_POSITIONS) return undefined;
  const rows = node.inputs.slice(0, NEIGHBOURS).map((row) => behindReshape(row).node);
  const [padded] = rows[0].inputs;
  if (padded?.shape.length !== 3 || node.inputs[0].shape[0] !== 1 || node.outputs[0].shape[0] !== ROWS) {
    return undefined;
  }
  const fits = neighboursIn(padded).every(
    ({ node: { op, attributes } }, at) =>
      rows[at].op === op && rows[at].attributes === attributes && rows[at].inputs[0] === padded,
  );
  return fits ? padded : undefined;
}

/** [10, C] to [N, C]. So few terms are cheaper to work out wherever they are used than to store. */
function filtered(padded: Value, coefficients: Value): Value {
  const channels = coefficients.shape[1];
  const wide = reshape(convert(sourceOf(coefficients), 'f32'), coefficients.shape);
  const row = (at: number): Value => reshape(sliceAxis(wide, 0, at, 1), [channels]);
  const terms = neighboursIn(inMemory(padded)).map((image, at) =>
    multiply(broadcastInDim(image, [...image.shape, channels], [0, 1, 2]), row(at)),
  );
  const sum = terms.reduce((all, term) => add(all, term), row(NEIGHBOURS));
  return reshape(sum, [sizeOf(sum.shape) / channels, channels]);
}

/** [N, C] to [10, C]: a filter's gradient, and its bias's. */
function gradient(padded: Value, dy: Value): Value {
  const { type } = dy;
  const channels = dy.shape[1];
  const shape = [TAPS, TAPS, 1, channels];
  const image = reshape(convert(padded, type), [...padded.shape, 1]);
  const inputs = [image, shapeTensor(shape), reshape(dy, [...neighboursIn(padded)[0].shape, channels])];
  const window = { strides: integers([1, 1, 1, 1]), padding: { s: 'VALID' } };
  const results = [shape, [channels]].map((own) => ({ shape: own, type }));
  const parts = stock('_MklNativeConv2DBackpropFilterWithBias', inputs, results, { ...ONE_DNN, ...window });
  return concatenate(
    parts.map((part) => reshape(part, [sizeOf(part.shape) / channels, channels])),
    0,
  );
}

/** [10, 10]. Each clip has a product of its own, since oneDNN gives a single one with so small a result to one thread. */
function covariance(padded: Value): Value {
  const images = neighboursIn(inMemory(padded));
  const [clips] = padded.shape;
  const shape = images[0].shape.toSpliced(1, 0, ROWS);
  // XLA would give a concatenation to one thread too.
  const stack = images.reduce(
    (others, image, at) => select(compare('EQ', iota(shape, 1), at), broadcastInDim(image, shape, [0, 2, 3]), others),
    splat(1, { shape, type: 'f32' }),
  );
  const rows = reshape(stack, [clips, ROWS, sizeOf(shape.slice(2))]);
  const result = { shape: [clips, ROWS, ROWS], type: rows.type };
  return reduce('add', stock('BatchMatMulV2', [rows, rows], [result], { adj_y: { b: true } })[0], [0]);
}

export const withPatches = (plain: KernelTable): KernelTable => ({
  ...plain,
  BatchMatMul({ a, b }, attributes) {
    const padded = !attributes.transposeB && b.shape.length === 2 && imageOf(a);
    if (!padded) return plain.BatchMatMul({ a, b }, attributes);
    return attributes.transposeA ? filtered(padded, b) : gradient(padded, b);
  },
  ExactMatMul({ a, b }, attributes) {
    const padded = a === b && !attributes.transposeA && attributes.transposeB && imageOf(a);
    return padded ? covariance(padded) : plain.ExactMatMul({ a, b }, attributes);
  },
});
