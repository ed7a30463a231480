// The ticked trials, as the address holds them. Each number has a mark of its trial, so that a tick is dropped when
// another trial takes that number.
import type { SweepView } from '../sweep-api.js';

export const MOST_TICKED = 10;
/** Nothing is ticked, which differs from leaving the choice to the page. */
const NONE = 'none';

type Table = Pick<SweepView, 'table' | 'trials'>;

/** By the FNV-1a hash. */
function markOf({ table, trials }: Table, number: number): string {
  let hash = 0x811c9dc5;
  for (const letter of table + JSON.stringify(trials[number - 1].params)) {
    hash = Math.imul(hash ^ letter.codePointAt(0)!, 0x01000193);
  }
  return (hash >>> 12).toString(36);
}

export const tickedText = (sweep: Table, numbers: number[]): string =>
  numbers.map((number) => `${number}.${markOf(sweep, number)}`).join('_') || NONE;

/** A number that was typed without a mark is taken on trust. If no tick is left, the page chooses. */
export function tickedIn(sweep: Table, text = ''): number[] | undefined {
  if (text === NONE) return [];
  const numbers = text.split(/[_,]/).flatMap((tick) => {
    const [, digits, mark] = /^(\d+)(?:\.(\w+))?$/.exec(tick) ?? [];
    const number = Number(digits);
    return sweep.trials[number - 1] && (!mark || mark === markOf(sweep, number)) ? [number] : [];
  });
  return numbers.length > 0 ? [...new Set(numbers)].slice(-MOST_TICKED) : undefined;
}
