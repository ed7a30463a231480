// TensorFlow's own ops as nodes of a graph.
import { createNode, type Node, type TensorType, type Value } from '../../compiler/graph.js';
import { constant } from '../../compiler/hlo.js';
import { dataType, operation } from './graph-def.js';

/** Below this many multiplications or additions, cutting a fused run in two costs more than a stock op saves. */
export const LARGE = 2 ** 16;

/** oneDNN shares a long sum among threads only if it comes in batches. Most numbers of threads divide this one. */
export const BATCHES = 24;

/** Its `T` is the type of its first result. */
export function stock(
  op: string,
  inputs: Value[],
  types: TensorType[],
  attributes: Record<string, object> = {},
): Value[] {
  const text = JSON.stringify(operation(op, { T: dataType(types[0]), ...attributes }));
  return createNode('stock', inputs, types, { attributes: text });
}

export const shapeTensor = (shape: number[]): Value => constant(shape, { shape: [shape.length], type: 'i32' });

/** A stock op's input is always in memory, and this op copies nothing. */
export const inMemory = (x: Value): Value => stock('Identity', [x], [x])[0];

/** The ops that TensorFlow keeps for its own rewrites are found only under this label. */
export const ONE_DNN = { _kernel: { s: 'MklNameChangeOp' } };

export const oneDnn = (op: string, inputs: Value[], shape: number[], attributes: Record<string, object>): Value =>
  stock(op, inputs, [{ shape, type: 'f32' }], { ...ONE_DNN, ...attributes })[0];

/** The op that does what a node does and can take in a bias and an activation too. */
interface Fused {
  op: string;
  attributes: Record<string, object>;
  /** The axis of the node's second input, its weights, that runs over the result's channels. */
  channelAxis: number;
}

const fusedForms = new WeakMap<Node, Fused>();

export const fusedOf = (node: Node): Fused | undefined => fusedForms.get(node);

export function fusableAs(fused: Fused, result: Value): Value {
  fusedForms.set(result.node, fused);
  return result;
}
