// XLA's CPU code strides through memory for a sum that keeps the last axis: a bias's gradient, or a mean over time.
// Large ones become stock ops, which read their input once and in order.
import { copyNode, rewrite, sizeOf, type Graph, type Value } from '../graph.js';
import { reduce, reshape, splat } from '../hlo.js';
import { LARGE, stock } from './stock.js';

/** [outer, terms, inner] to [outer, 1, inner]. */
function sumOfMiddle(x: Value): Value {
  const [outer, terms, inner] = x.shape;
  const { type } = x;
  if (outer === 1) return stock('BiasAddGrad', [reshape(x, [terms, inner])], [{ shape: [inner], type }], {})[0];
  const ones = splat(1, { shape: [outer, 1, terms], type });
  return stock('BatchMatMulV2', [ones, x], [{ shape: [outer, 1, inner], type }], {})[0];
}

function sum(x: Value, axes: number[]): Value {
  // The last run of neighbouring axes goes first. Axes of length one neither end a run nor make one.
  const end = x.shape.findLastIndex((length, axis) => length > 1 && axes.includes(axis)) + 1;
  const start = x.shape.findLastIndex((length, axis) => length > 1 && axis < end && !axes.includes(axis)) + 1;
  const [outer, terms, inner] = [x.shape.slice(0, start), x.shape.slice(start, end), x.shape.slice(end)].map(sizeOf);
  if (x.type !== 'f32' || sizeOf(x.shape) < LARGE || terms === 1 || inner === 1) return reduce('add', x, axes);
  const partial = sumOfMiddle(reshape(x, [outer, terms, inner]));
  return sum(reshape(partial, [...x.shape].fill(1, start, end)), axes);
}

export function withStockSums(graph: Graph): Graph {
  return rewrite(graph, (node, inputs) =>
    node.summedAxes ? [sum(inputs[0], node.summedAxes)] : copyNode(node, inputs),
  );
}
