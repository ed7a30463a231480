// Chooses a sweep's next point, from results that the order in which workers finish cannot change.
import { gridPoint } from '../search/grid.js';
import { randomPoint } from '../search/random.js';
import type { Params } from '../search/space.js';
import { STARTUP_TRIALS, tpePoint } from '../search/tpe.js';
import { isOpen, type Trial } from '../store/records.js';
import type { SweepSpec } from './spec.js';

/** Above any objective, so that a trial that got further always ranks higher. */
const RUNG_WORTH = 10;
const FINISHED_RUNGS = 100;

function rankOf({ state, metrics, rungs }: Trial): number {
  if (!metrics || (state !== 'finished' && state !== 'pruned')) return -Infinity;
  return metrics.objective + RUNG_WORTH * (state === 'finished' ? FINISHED_RUNGS : rungs.length);
}

/** Without any results. For TPE, those past its random start only stand in for what it will choose. */
export const blindPoint = ({ search, space }: SweepSpec, index: number): Params =>
  search.method === 'grid' ? gridPoint(space, index) : randomPoint(space, search.seed, index);

/** `searched` are the search's trials so far. Gives nothing while TPE waits for results. */
export function nextPoint(spec: SweepSpec, searched: Trial[]): Params | undefined {
  const { method, seed, parallel } = spec.search;
  const index = searched.length;
  if (method !== 'tpe' || index < Math.max(STARTUP_TRIALS, parallel)) return blindPoint(spec, index);
  const known = searched.slice(0, index - parallel + 1);
  if (known.some(isOpen)) return undefined;
  const history = known.map((trial) => ({ params: trial.params, rank: rankOf(trial) }));
  const pending = searched.slice(known.length).map(({ params }) => params);
  return tpePoint(spec.space, seed, index, history, pending);
}
