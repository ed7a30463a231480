// What a sweep keeps when it is submitted again.
import { isDeepStrictEqual } from 'node:util';
import type { SweepRecord, Trial } from '../store/records.js';
import { dotted } from './fields.js';
import { unscored } from './trials.js';

type Asked = Pick<SweepRecord, 'settings' | 'data' | 'planned'>;

const isLength = (field: string): boolean => /(^|\.)(epochs|maxSteps)$/.test(field);

const uncounted = ({ data, settings: { spec, ...rest } }: Asked) => ({
  ...rest,
  data,
  spec: { ...spec, search: { ...spec.search, trials: 0 } },
});

export const isSameButForTrials = (known: Asked, asked: Asked): boolean =>
  isDeepStrictEqual(uncounted(known), uncounted(asked));

/** All that the points were chosen for. The order of the dimensions counts, as a grid follows it. */
function searchOf(asked: Asked): unknown[] {
  const { data, recipes, set, spec } = uncounted(asked);
  const fields = [...recipes.flatMap(({ layers }) => layers), spec.set].flatMap(Object.entries);
  const settings = dotted([...fields, ...set]).filter(([field]) => !isLength(field));
  return [data, settings, { ...spec, set: {}, space: Object.entries(spec.space) }];
}

/** A trial keeps its `stages` until it is looked at again, which guards their checkpoints. */
export const requeued = (trial: Trial): Trial => ({ ...trial, ...unscored(), state: 'queued' });

/** The points stay when only the trials' number or length has changed. */
export function keptTrials(known: Asked, asked: Asked, trials: Trial[]): Trial[] {
  if (!isDeepStrictEqual(searchOf(known), searchOf(asked))) return [];
  const firstSurplus = trials.filter((trial) => !trial.extends).at(asked.planned);
  return trials
    .slice(0, firstSurplus && firstSurplus.number - 1)
    .map((trial) => (trial.state === 'cancelled' ? trial : requeued(trial)));
}
