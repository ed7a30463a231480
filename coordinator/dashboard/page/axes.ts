// The axes of the parallel coordinates: one for each parameter, and the objective's.
import type { SweepView, TrialRow } from '../sweep-api.js';
import type { Route } from './address.js';
import { compare, param, splitPath } from './format.js';
import { roundTicks, tickLabel, valueLabels } from './ticks.js';

/** Fewer numbers than this are shown as a list. */
const FEWEST_ON_A_SCALE = 9;
const MOST_LABELS = 12;

/** From 0 at the bottom of an axis to 1 at its top. */
export type Stretch = [low: number, high: number];

/** The first and the last value to keep, or null for no limit. Places would not do, as new trials move them. */
export type Range = [low: number | string | null, high: number | string | null];

interface Scale {
  ticks: [place: number, label: string][];
  of(value: unknown, trial: number): number;
  /** There is none if the stretch holds no value. */
  rangeOf(stretch: Stretch): Range | undefined;
  stretchOf(range: Range): Stretch;
}

export interface Axis extends Omit<Scale, 'of'> {
  /** Its range's name in the address. */
  id: string;
  title: [above: string, name: string];
  value(trial: TrialRow): unknown;
  place(trial: TrialRow): number | undefined;
}

/** The ranges that trials must lie in, by the axes' ids. */
export type Ranges = Map<string, Range>;

const holds = ([low, high]: Range, value: unknown): boolean =>
  value !== undefined && (low === null || compare(low, value) <= 0) && (high === null || compare(value, high) <= 0);

function numberScale(values: number[], logarithmic: boolean): Scale {
  const [forth, back] = logarithmic ? [Math.log, Math.exp] : [Number, Number];
  const least = values.reduce((one, other) => Math.min(one, other));
  const most = values.reduce((one, other) => Math.max(one, other));
  const [low, span] = [forth(least), forth(most) - forth(least)];
  const of = (value: unknown): number => (forth(value as number) - low) / span;
  const at = (place: number): number => back(low + place * span);
  /** With no more digits than a pixel is worth. */
  function roundedAt(place: number): number {
    const unit = 10 ** Math.floor(Math.log10(at(place + 0.004) - at(place)));
    return unit > 0 ? Number(tickLabel(Math.round(at(place) / unit) * unit)) : at(place);
  }
  const ticks = roundTicks(least, most, { logarithmic, whole: values.every(Number.isInteger) });
  return {
    of,
    ticks: ticks.map((tick) => [of(tick), tickLabel(tick)]),
    // A drag to an end also takes the trials that will come beyond it.
    rangeOf: ([from, to]) => [from > 0 ? roundedAt(from) : null, to < 1 ? roundedAt(to) : null],
    stretchOf: (range) =>
      range.map((end, side) => (end === null ? side : Math.max(0, Math.min(1, of(end) || 0)))) as Stretch,
  };
}

function listScale(values: unknown[]): Scale {
  const sorted = values.toSorted(compare);
  const placeAt = (index: number): number => (index + 0.5) / sorted.length;
  // Trials with the same value lie side by side, rather than hide each other.
  const width = Math.min(0.1, 0.3 / sorted.length);
  const places = new Map(sorted.map((value, index) => [JSON.stringify(value), placeAt(index)]));
  const ticks = valueLabels(sorted).map((label, index): Scale['ticks'][0] => [placeAt(index), label]);
  const endOf = (value: unknown): number | string => (typeof value === 'number' ? value : param(value));
  return {
    of: (value, trial) => places.get(JSON.stringify(value))! + (((trial * 0.618034) % 1) - 0.5) * width,
    ticks: ticks.filter((_, index) => index % Math.ceil(ticks.length / MOST_LABELS) === 0),
    rangeOf([from, to]) {
      const met = sorted.filter((_, index) => placeAt(index) + width / 2 >= from && placeAt(index) - width / 2 <= to);
      return met.length > 0 ? [endOf(met[0]), endOf(met.at(-1))] : undefined;
    },
    stretchOf(range) {
      const met = sorted.flatMap((value, index) => (holds(range, value) ? [placeAt(index)] : []));
      return met.length > 0 ? [met[0] - width, met.at(-1)! + width] : [0, 0];
    },
  };
}

export function axesOf({ trials, logarithmic, listed }: SweepView): Axis[] {
  function axis(id: string, title: Axis['title'], value: Axis['value'], fewest: number, isLog = false): Axis {
    const given = trials.map(value).filter((one) => one !== undefined);
    const values = [...new Map(given.map((one) => [JSON.stringify(one), one])).values()];
    const numeric =
      values.length >= fewest &&
      values.every((one) => typeof one === 'number') &&
      // Means of the same scores can differ in their last bits, which no round numbers lie between.
      values.some((one) => Math.abs(one - values[0]) > 1e-10 * Math.abs(one));
    const { of, ...scale } = numeric ? numberScale(values, isLog && values.every((one) => one > 0)) : listScale(values);
    const places = trials.map((trial) => (value(trial) === undefined ? undefined : of(value(trial), trial.number)));
    return { id, title, value, ...scale, place: ({ number }) => places[number - 1] };
  }
  const names = [...new Set(trials.flatMap(({ params }) => Object.keys(params)))];
  return [
    ...names.map((name) => {
      // A list such as 0.001, 0.01 and 0.1 has no scale of its own, so its values are evenly spaced.
      const fewest = listed.includes(name) ? Infinity : FEWEST_ON_A_SCALE;
      return axis(`axis.${name}`, splitPath(name), ({ params }) => params[name], fewest, logarithmic.includes(name));
    }),
    axis('axisObjective', ['tuning', 'Objective'], ({ metrics }) => metrics?.objective, 2),
  ];
}

function parseRange(text = ''): Range | undefined {
  try {
    const [low, high, ...more] = JSON.parse(`[${text}]`);
    const areEnds = [low, high].every((end) => end === null || typeof end === 'string' || Number.isFinite(end));
    const inOrder = low === null || high === null || compare(low, high) <= 0;
    return areEnds && inOrder && more.length === 0 ? [low, high] : undefined;
  } catch {
    return undefined;
  }
}

export const rangeText = (range?: Range): string | undefined => range && JSON.stringify(range).slice(1, -1);

/** Leaves out whatever is no range of one of these axes. */
export function rangesIn(route: Route, axes: Axis[]): Ranges {
  const ranges = axes.map(({ id }) => [id, parseRange(route[id])] as const);
  return new Map(ranges.filter((entry): entry is [string, Range] => entry[1] !== undefined));
}

export const isWithin = (trial: TrialRow, axes: Axis[], ranges: Ranges): boolean =>
  axes.every(({ id, value }) => !ranges.has(id) || holds(ranges.get(id)!, value(trial)));
