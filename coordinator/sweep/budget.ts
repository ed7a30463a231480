// Which checkpoints to give up when they take too much of the disk. Models and scores are never given up.
import type { SharedStage } from '../store/records.js';

/** Going a little further than is needed makes the next eviction rarer. */
const HEADROOM = 0.9;

/** Spares the `needed`, and takes stages that nothing rests on first, from the lowest score up. */
export function evictions(stages: SharedStage[], needed: Set<string>, budgetBytes: number): SharedStage[] {
  let bytes = stages.reduce((sum, { checkpointBytes }) => sum + checkpointBytes, 0);
  if (bytes <= budgetBytes) return [];
  const unfinished = stages.filter(({ id, metrics }) => needed.has(id) && !metrics);
  // A stage that has not begun will go on from the longest of its lineage that is no longer than itself.
  const lineages = new Set(unfinished.filter(({ step }) => step === 0).map(({ lineage }) => lineage));
  const parents = new Set(stages.map(({ after }) => after));
  const worth = ({ id, metrics }: SharedStage): number =>
    (parents.has(id) ? 10 : 0) + (metrics ? metrics.tuningPsds1 + metrics.tuningPsds2 : 0);
  return stages
    .filter(({ id, lineage, checkpointBytes }) => checkpointBytes > 0 && !needed.has(id) && !lineages.has(lineage))
    .sort((a, b) => worth(a) - worth(b))
    .filter(({ checkpointBytes }) => (bytes -= checkpointBytes) + checkpointBytes > HEADROOM * budgetBytes);
}
