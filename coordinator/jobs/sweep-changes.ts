// How two submissions of a sweep differ, and so whether they have one table of trials.
import { isDeepStrictEqual } from 'node:util';
import { differences } from '../../shared/recipe/layers.js';
import { sha256 } from '../../shared/util/hash.js';
import type { SweepRecord } from '../store/records.js';
import { dotted } from '../sweep/spec.js';
import { isLength, type Changes } from './submission.js';

export type Asked = Pick<SweepRecord, 'settings' | 'data'>;

/** The points stay valid when only the trials' length changes. Their number is no change at all. */
function partsOf({ data, settings: { spec, recipes, set } }: Asked) {
  const fields = dotted([...[...recipes.flatMap(({ layers }) => layers), spec.set].flatMap(Object.entries), ...set]);
  // The order of the dimensions counts, as a grid follows it.
  const search = { ...spec, data, set: 0, search: { ...spec.search, trials: 0 }, space: Object.entries(spec.space) };
  return { search, fields, others: fields.filter(([field]) => !isLength(field)) };
}

/** A name for the sweep's table, which lasts for as long as the sweep continues. */
export function tableOf(record: SweepRecord): string {
  const { search, others } = partsOf(record);
  return sha256(JSON.stringify([record.id, search, others]));
}

export function changesTo(known: Asked, asked: Asked): Changes {
  const [before, after] = [known, asked].map(partsOf);
  const listed = (name: 'fields' | 'others'): string[] => {
    if (isDeepStrictEqual(before[name], after[name])) return [];
    const changes = differences(Object.fromEntries(before[name]), Object.fromEntries(after[name]));
    return changes.length > 0 ? changes : ['fields are set in other places'];
  };
  const breaking = [...differences(before.search, after.search), ...listed('others')];
  // A field reaches further from --set than from a file.
  const moved = differences({ '--set': known.settings.set }, { '--set': asked.settings.set });
  const lengths = listed('fields').filter((change) => !breaking.includes(change));
  return { breaking, extending: breaking.length + lengths.length > 0 ? lengths : moved };
}
