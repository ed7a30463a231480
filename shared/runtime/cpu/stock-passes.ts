// What XLA's CPU code does slowly, wherever in a graph it comes from, becomes stock ops.
import { copyNode, mergeDuplicates, nodesOf, rewrite, sizeOf, type Graph, type Value } from '../../compiler/graph.js';
import { behindReshape, convert, reduce, reshape, scalar, splat } from '../../compiler/hlo.js';
import { gcd } from '../../util/vectors.js';
import { BATCHES, LARGE, stock } from './stock.js';

/** Narrower rows are summed several at a time, to fill the vector registers. */
const WIDE = 128;

/** Sums [outer, terms, inner] over its terms. */
function sumOfMiddle(x: Value): Value {
  const [outer, terms, inner] = x.shape;
  const { type } = x;
  // BiasAddGrad would add bfloat16 in bfloat16. A product adds in float32 and rounds once.
  if (outer === 1 && type === 'f32') {
    return stock('BiasAddGrad', [reshape(x, [terms, inner])], [{ shape: [inner], type }], {})[0];
  }
  const fold = gcd(terms, 2 ** Math.max(0, Math.ceil(Math.log2(WIDE / inner))));
  const parts = gcd(terms / fold, BATCHES);
  if (outer === 1 && parts > 1) {
    const partial = sumOfMiddle(reshape(x, [parts, terms / fold / parts, fold * inner]));
    return reduce('add', reshape(convert(partial, 'f32'), [parts * fold, inner]), [0]);
  }
  const ones = splat(1, { shape: [outer, 1, terms], type });
  return stock('BatchMatMulV2', [ones, x], [{ shape: [outer, 1, inner], type }], {})[0];
}

function sum(x: Value, axes: number[], storedAs: 'f32' | 'bf16'): Value {
  // The last run of neighbouring axes goes first. Axes of length one neither end a run nor make one.
  const end = x.shape.findLastIndex((length, axis) => length > 1 && axes.includes(axis)) + 1;
  const start = x.shape.findLastIndex((length, axis) => length > 1 && axis < end && !axes.includes(axis)) + 1;
  const [outer, terms, inner] = [x.shape.slice(0, start), x.shape.slice(start, end), x.shape.slice(end)].map(sizeOf);
  if (x.type !== 'f32' || sizeOf(x.shape) < LARGE || terms === 1 || inner === 1) return reduce('add', x, axes);
  const partial = convert(sumOfMiddle(reshape(convert(x, storedAs), [outer, terms, inner])), 'f32');
  return sum(reshape(partial, [...x.shape].fill(1, start, end)), axes, 'f32');
}

/**
 * XLA's CPU code strides through memory for a sum that keeps the last axis: a bias's gradient, or a mean over time.
 * Large ones become stock ops, which read their input once and in order.
 */
export function withStockSums(graph: Graph): Graph {
  // A tensor that is stored in bfloat16 anyway is summed from there, so that no float32 copy of it is stored too.
  const conversions = nodesOf(graph).flatMap(({ op, inputs, outputs }) =>
    op === 'convert' ? [[...inputs, ...outputs]] : [],
  );
  const narrow = new Set(conversions.filter((sides) => sides.some(({ type }) => type === 'bf16')).flat());
  const rewritten = rewrite(graph, (node, inputsOf) => {
    if (!node.summedAxes) return copyNode(node, inputsOf(node));
    return [sum(inputsOf(node)[0], node.summedAxes, narrow.has(behindReshape(node.inputs[0])) ? 'bf16' : 'f32')];
  });
  return mergeDuplicates(rewritten);
}

/** XLA would work out the parts of a model's weights one number at a time, on one thread, as it joins them. */
export const withStockJoins = (graph: Graph): Graph =>
  rewrite(graph, (node, inputsOf) => {
    const { op, inputs, outputs } = node;
    const { shape } = outputs[0];
    if (op !== 'concatenate' || shape.length > 1 || shape[0] < LARGE) return copyNode(node, inputsOf(node));
    return stock('ConcatV2', [...inputsOf(node), scalar(0, 'i32')], outputs, { N: { i: inputs.length } });
  });
