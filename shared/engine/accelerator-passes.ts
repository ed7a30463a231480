// A GPU spends a recurrence's time on launching small kernels one after another, not on their arithmetic. So scans that
// can run side by side become one loop, and each iteration takes several steps.
import { copyNode, nodesOf, rewrite, type Graph, type Node, type Value } from './graph.js';
import { concatenate, sliceAxis } from './hlo.js';
import { loopOutputs, scan, scanOver, type Scan } from './scan.js';

/** Divides the baseline's 156 frames. Each further step makes the module longer to compile. */
const STEPS_PER_ITERATION = 6;

/** The longest chain of scans before each node. Scans of equal depth cannot depend on each other. */
function scanDepths(nodes: Node[]): Map<Node, number> {
  const depths = new Map<Node, number>();
  const depthAfter = ({ node }: Value): number => (depths.get(node) ?? 0) + (node.scan ? 1 : 0);
  for (const node of nodes) depths.set(node, Math.max(0, ...node.inputs.map(depthAfter)));
  return depths;
}

function canJoin(a: Scan, b: Scan): boolean {
  const form = ({ backwards = false, initial, sequences, constants }: Scan): string =>
    JSON.stringify([backwards, [initial, ...sequences, ...constants].map(({ shape, type }) => [shape.slice(1), type])]);
  return a.step === b.step && form(a) === form(b);
}

/** What each scan emits, from one loop over all their groups. */
function runTogether(scans: Scan[], stepsPerIteration: number): Value[][] {
  const [first] = scans;
  const joined = (pick: (member: Scan) => Value): Value => concatenate(scans.map(pick), 0);
  const together = {
    ...first,
    initial: joined(({ initial }) => initial),
    sequences: first.sequences.map((_, index) => joined(({ sequences }) => sequences[index])),
    constants: first.constants.map((_, index) => joined(({ constants }) => constants[index])),
  };
  const emitted = scan(together, stepsPerIteration);
  let end = 0;
  return scans.map(({ initial }) => {
    const [groups] = initial.shape;
    end += groups;
    return emitted.map((sequence) => sliceAxis(sequence, 0, end - groups, groups));
  });
}

/** An equal graph, with the same parameters and its results in the same order. */
export function forAccelerator(graph: Graph, stepsPerIteration = STEPS_PER_ITERATION): Graph {
  const nodes = nodesOf(graph);
  const depths = scanDepths(nodes);
  // The scans of each depth come last in it, so that all their inputs are ready at the first of them.
  const order = nodes.toSorted((a, b) => depths.get(a)! - depths.get(b)! || Number(!!a.scan) - Number(!!b.scan));
  const emitted = new Map<Node, Value[]>();

  function change(node: Node, inputsOf: (node: Node) => Value[]): Value[] {
    if (!node.scan) return copyNode(node, inputsOf(node));
    if (!emitted.has(node)) {
      const loops = nodes.filter(
        (other) => other.scan && depths.get(other) === depths.get(node) && canJoin(node.scan!, other.scan),
      );
      const scans = loops.map((loop) => scanOver(loop, inputsOf(loop)));
      runTogether(scans, stepsPerIteration).forEach((sequences, index) => emitted.set(loops[index], sequences));
    }
    return loopOutputs(node, emitted.get(node)!);
  }

  return rewrite(graph, change, order);
}
