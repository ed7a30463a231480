import type { Library } from './library.js';
import type { Node } from './nodes.js';

/** The stages that can start now, on the way to the `goals` and in their order. Each comes once. */
export function* readyNodes(goals: Node[], library: Library, failures: ReadonlyMap<string, string>): Generator<Node> {
  const seen = new Set<string>();
  let wanted: Set<string> | undefined;
  const isWanted = (id: string): boolean =>
    (wanted ??= new Set(goals.flatMap((goal) => [goal, ...goal.earlier].map((node) => node.id)))).has(id);

  /** Its steps are the start of this one's, and would otherwise be trained twice. */
  const waitsForShorter = (node: Node): boolean =>
    library
      .shorter(node)
      .some(
        ({ id, steps, metrics }) =>
          library.claimed.has(id) || (steps < node.steps && !metrics && !failures.has(id) && isWanted(id)),
      );

  function* towards(node: Node): Generator<Node> {
    if (seen.has(node.id) || library.claimed.has(node.id) || failures.has(node.id)) return;
    seen.add(node.id);
    const { parent, teacher } = node;
    const missing = [
      parent && !library.has(parent, true) && parent,
      teacher && !library.has(teacher, false) && teacher,
    ];
    if (!missing.some(Boolean) && !waitsForShorter(node)) yield node;
    for (const other of missing) if (other) yield* towards(other);
  }

  for (const goal of goals) if (!library.has(goal, false)) yield* towards(goal);
}
