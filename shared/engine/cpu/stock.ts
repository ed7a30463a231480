import { createNode, type TensorType, type Value } from '../graph.js';
import { attribute, dataType } from './graph-def.js';

/** Below this many multiplications or additions, cutting a fused run in two costs more than a stock op saves. */
export const LARGE = 2 ** 16;

/** A TensorFlow op as a node. Its `T` is the type of its first result. */
export function stock(op: string, inputs: Value[], types: TensorType[], attributes: Record<string, string>): Value[] {
  const all = Object.entries({ T: `type: ${dataType(types[0])}`, ...attributes });
  const text = `op: "${op}" ${all.map(([name, value]) => attribute(name, value)).join(' ')}`;
  return createNode('stock', inputs, types, { attributes: text });
}
