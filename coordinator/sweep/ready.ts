import type { Library } from './library.js';
import type { Node } from './nodes.js';

/** What has to be trained before this stage can start. */
const missing = ({ parent, teacher }: Node, library: Library): Node[] => [
  ...(parent && !library.isContinuable(parent) ? [parent] : []),
  ...(teacher && !library.isScored(teacher) ? [teacher] : []),
];

/** The stages that have to be trained on the way to the `goals`, in their order. Each comes once. */
function* neededNodes(goals: Node[], library: Library): Generator<Node> {
  const seen = new Set<string>();
  function* towards(node: Node): Generator<Node> {
    if (seen.has(node.id)) return;
    seen.add(node.id);
    yield node;
    for (const other of missing(node, library)) yield* towards(other);
  }
  for (const goal of goals) if (!library.isScored(goal)) yield* towards(goal);
}

export const neededIds = (goals: Node[], library: Library): Set<string> =>
  new Set([...neededNodes(goals, library)].map(({ id }) => id));

/** Those that can start now. */
export function* readyNodes(goals: Node[], library: Library, failures: ReadonlyMap<string, string>): Generator<Node> {
  let needed: Set<string> | undefined;
  const isComing = (id: string): boolean => !failures.has(id) && (needed ??= neededIds(goals, library)).has(id);

  /** Its steps are the start of this one's, and would otherwise be trained twice. */
  const waitsForShorter = (node: Node): boolean =>
    library
      .lineageOf(node)
      .some(({ id, steps }) => (library.claimed.has(id) ? steps <= node.steps : steps < node.steps && isComing(id)));

  for (const node of neededNodes(goals, library)) {
    if (library.claimed.has(node.id) || failures.has(node.id)) continue;
    if (missing(node, library).length === 0 && !waitsForShorter(node)) yield node;
  }
}
