// Cuts a graph into stock TensorFlow ops and the XLA modules that run between them.
import { nodesOf, sameShape, sizeOf, type Graph, type Node, type Value } from '../../compiler/graph.js';
import { behindReshape } from '../../compiler/hlo.js';
import { LARGE } from './stock.js';

export type Segment = { stock: Node } | { module: Graph };

/** Every other operation is cheaper to repeat in each module that needs it than to pass through memory. */
const COSTLY = new Set([
  'batch_norm_grad',
  'batch_norm_training',
  'concatenate',
  'convolution',
  'dot_general',
  'fft',
  'gather',
  'reduce',
  'while',
]);

function neverRepeated({ op, inputs, outputs, summedAxes }: Node): Value[] {
  // The gradient of a maximum finds it again by equality, and repeated arithmetic may round another way.
  if (op === 'reduce' && !summedAxes) return [inputs[0], ...outputs];
  return COSTLY.has(op) ? outputs : [];
}

/** TensorFlow makes these itself: shapes, and inputs that a stock op ignores. */
export const isTrivialConstant = ({ node, shape, type }: Value): boolean =>
  shape.includes(0) || (type === 'i32' && (node.op === 'constant' || node.splat !== undefined));

/**
 * XLA stores a quotient that several results need, and would write the last of them over it. LLVM vectorises no loop
 * that may overwrite what it reads, so the quotient becomes a result too, with memory of its own.
 */
function withQuotientsApart({ parameters, results }: Graph): Graph {
  const quotients = results
    .filter(({ shape }) => sizeOf(shape) >= LARGE)
    .flatMap((result) =>
      nodesOf({ parameters, results: [result] })
        .filter(({ op, outputs }) => op === 'divide' && sameShape(outputs[0].shape, result.shape))
        .flatMap(({ outputs }) => outputs),
    );
  const shared = quotients.filter((value, at) => quotients.indexOf(value) < at);
  return { parameters, results: [...new Set([...results, ...shared])] };
}

export function partition(graph: Graph): Segment[] {
  const nodes = nodesOf(graph);
  const stockNodes = nodes.filter((node) => node.op === 'stock');
  const demanded = [...stockNodes.flatMap((node) => node.inputs), ...graph.results]
    .filter((value) => !isTrivialConstant(value))
    .map(behindReshape);

  // A node's turn is the number of stock ops up to the last one it needs. Each is computed as early as that allows.
  const turns = new Map<Node, number>(stockNodes.map((node, index) => [node, index + 1]));
  const turnOf = (value: Value): number => turns.get(value.node) ?? 0;
  for (const node of nodes) if (node.op !== 'stock') turns.set(node, Math.max(0, ...node.inputs.map(turnOf)));

  const stored = new Set([...demanded, ...nodes.flatMap(neverRepeated)]);
  const isGiven = ({ node }: Value): boolean => node.op === 'stock' || node.op === 'parameter';

  // From the last turn back, so that each module knows what later ones want of it.
  const wanted = new Set(demanded.filter((value) => !isGiven(value)));
  const segments: Segment[] = [];
  for (let turn = stockNodes.length; turn >= 0; turn--) {
    const results = [...wanted].filter((value) => turnOf(value) === turn).sort((a, b) => a.node.id - b.node.id);
    const parameters: Value[] = [];
    // A set visits what is added to it on the way.
    const needed = new Set(results);
    for (const value of needed) {
      if (isGiven(value) || (stored.has(value) && turnOf(value) < turn)) parameters.push(value);
      else value.node.inputs.forEach((input) => needed.add(input));
    }
    for (const value of parameters) if (!isGiven(value)) wanted.add(value);
    if (results.length > 0) segments.push({ module: withQuotientsApart({ parameters, results }) });
    if (turn > 0) segments.push({ stock: stockNodes[turn - 1] });
  }
  return segments.reverse();
}
