// What may change when a run is submitted again.
import { differences } from '../shared/recipe/layers.js';
import { MAIN_STAGE, type Stage } from '../shared/recipe/stages.js';
import type { StageRecord } from './store/records.js';

/** No step depends on these, so a stage can be made longer until another has built on it. */
const LENGTH_FIELD = /^(epochs|maxSteps):/;

/**
 * The changes that would make what a run has done wrong. Stages that have not begun are free to change, and new ones
 * can be added, unless the run is `going`.
 */
export function conflictingChanges(old: StageRecord[], wanted: Stage[], going: boolean): string[] {
  const binding = old.filter(({ progress }) => going || progress);
  const changes = binding.flatMap((stage, index) => {
    const { name, continues, recipe } = stage;
    const now = wanted[index];
    if (now?.name !== name) return [`its stages begin ${binding.map((begun) => begun.name).join(', ')}`];
    return differences({ ...recipe, continues }, { ...now.recipe, continues: now.continues })
      .filter((change) => going || stage !== binding.at(-1) || !LENGTH_FIELD.test(change))
      .map((change) => (name === MAIN_STAGE ? change : `${name}.${change}`));
  });
  return [...new Set(changes), ...(going && wanted.length > old.length ? ['it is going, with fewer stages'] : [])];
}

export const withProgressOf = (old: StageRecord[], wanted: Stage[]): StageRecord[] =>
  wanted.map((stage, index) => (old[index]?.progress ? { ...old[index], ...stage } : stage));
