// The marks along an axis, with labels that all differ.
import { param } from './format.js';

const MOST_TICKS = 7;
/** What fits beside an axis of the parallel coordinates. */
const LABEL_LENGTH = 15;

/** A round number, without the errors of the sums that led to it. */
export function tickLabel(value: number): string {
  const tidy = Number(value.toPrecision(13));
  return tidy !== 0 && Math.abs(tidy) < 1e-4 ? tidy.toExponential() : String(tidy);
}

const multiples = (unit: number, low: number, high: number): number[] => {
  const first = Math.ceil(low / unit - 1e-9);
  return Array.from({ length: Math.floor(high / unit + 1e-9) - first + 1 }, (_, index) => (first + index) * unit);
};

/** Round numbers from `low` to `high`, which must differ. */
export function roundTicks(low: number, high: number, { logarithmic = false, whole = false } = {}): number[] {
  if (logarithmic && high > 5 * low) {
    const powers = multiples(1, Math.floor(Math.log10(low)), Math.log10(high));
    const at = (factors: number[]): number[] =>
      powers
        .flatMap((power) => factors.map((factor) => Number(`${factor}e${power}`)))
        .filter((tick) => tick >= low && tick <= high);
    const ticks = [at([1, 2, 5]), at([1, 3])].find(({ length }) => length <= MOST_TICKS) ?? at([1]);
    return ticks.filter((_, index) => index % Math.ceil(ticks.length / MOST_TICKS) === 0);
  }
  const power = 10 ** Math.floor(Math.log10((high - low) / MOST_TICKS));
  const unit = [1, 2, 5, 10].map((factor) => factor * power).find((one) => (high - low) / one < MOST_TICKS)!;
  return multiples(whole ? Math.max(1, unit) : unit, low, high);
}

const differ = (labels: string[]): boolean => new Set(labels).size === labels.length;

/** Numbers get the digits that it takes to tell them apart, and long texts lose what they all begin with. */
export function valueLabels(values: unknown[]): string[] {
  const labels = values.map(param);
  if (!differ(labels)) return values.map((value) => JSON.stringify(value));
  if (labels.length < 2 || labels.every(({ length }) => length <= LABEL_LENGTH)) return labels;
  let shared = 0;
  while (labels.every((label) => label[shared] === labels[0][shared] && label.length > shared + 1)) shared++;
  // From the start of a word.
  const cut = labels[0].slice(0, shared).search(/[\p{L}\p{N}.]*$/u);
  return cut > 1 ? labels.map((label) => `…${label.slice(cut)}`) : labels;
}
