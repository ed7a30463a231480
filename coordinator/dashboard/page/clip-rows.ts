// Which clips are listed, and in what order.
import type { ClipRow, ErrorFilter } from '../clip-api.js';
import type { Route } from './address.js';
import { compare } from './format.js';
import { matcher } from './matching.js';

export const SHOWN = ['all clips', 'with errors', 'with misses', 'with false alarms'] as const;
export const ORDERS = ['most errors', 'by name'] as const;

const KINDS: Record<string, ErrorFilter['kind']> = { 'with misses': 'miss', 'with false alarms': 'false alarm' };

export const errorFilter = ({ clipClass, clipShow = '', clipDuring }: Route): ErrorFilter => ({
  label: clipClass,
  kind: clipDuring ? 'false alarm' : Object.hasOwn(KINDS, clipShow) ? KINDS[clipShow] : undefined,
  during: clipDuring,
});

/** The counts are of the chosen class, or else of all. */
export type Listed = ClipRow & { misses: number; falseAlarms: number };

export function listed(clips: ClipRow[], route: Route): Listed[] {
  const { label, kind, during } = errorFilter(route);
  const matches = matcher(route.clipText ?? '');
  const wrong = ({ misses, falseAlarms }: Listed): number =>
    (kind === 'false alarm' ? 0 : misses) + (kind === 'miss' ? 0 : falseAlarms);
  const rows = clips.flatMap((clip) => {
    const own = (clip.errors ?? []).filter((errors) => errors.label === (label ?? errors.label));
    const sum = (count: 'misses' | 'falseAlarms'): number => own.reduce((total, errors) => total + errors[count], 0);
    const confused = own.flatMap((errors) => errors.during).filter((other) => other === during).length;
    const row = { ...clip, misses: sum('misses'), falseAlarms: during ? confused : sum('falseAlarms') };
    const passes =
      (!label || own.length > 0 || clip.labels.includes(label)) &&
      (wrong(row) > 0 || !(kind || route.clipShow === 'with errors'));
    return passes && matches([clip.name, ...clip.labels]) ? row : [];
  });
  const byErrors = route.clipSort !== 'by name';
  return rows.sort((a, b) => (byErrors ? wrong(b) - wrong(a) : 0) || compare(a.name, b.name));
}
