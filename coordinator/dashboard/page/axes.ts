// The axes of the parallel coordinates: one for each parameter, and the objective's.
import type { SweepView, TrialRow } from '../sweep-api.js';
import { compare, param, short, splitPath } from './format.js';

const MOST_TICKS = 8;

export interface Axis {
  id: string;
  title: [above: string, name: string];
  /** From 0 at the bottom to 1 at the top. */
  place(trial: TrialRow): number | undefined;
  ticks: [place: number, label: string][];
}

/** The stretches of axes that trials must pass through, by the axes' ids. */
export type Brushes = Map<string, [low: number, high: number]>;

type Scale = Pick<Axis, 'ticks'> & { of(value: unknown, trial: number): number };

function numberScale(values: number[], logarithmic: boolean): Scale {
  const [forth, back] = logarithmic ? [Math.log, Math.exp] : [Number, Number];
  const low = forth(values.reduce((least, value) => Math.min(least, value)));
  const span = forth(values.reduce((most, value) => Math.max(most, value))) - low;
  const label = (value: number): string => short(values.every(Number.isInteger) ? Math.round(value) : value);
  return {
    of: (value) => (forth(value as number) - low) / span,
    ticks: [0, 0.25, 0.5, 0.75, 1].map((place) => [place, label(back(low + place * span))]),
  };
}

function listScale(values: unknown[]): Scale {
  const sorted = values.toSorted(compare);
  const placeAt = (index: number): number => (index + 0.5) / sorted.length;
  // Trials with the same value lie side by side, rather than hide each other.
  const aside = (trial: number): number => (((trial * 0.618034) % 1) - 0.5) * Math.min(0.1, 0.3 / sorted.length);
  const places = new Map(sorted.map((value, index) => [JSON.stringify(value), placeAt(index)]));
  const ticks = sorted.map((value, index): Axis['ticks'][0] => [placeAt(index), param(value)]);
  return {
    of: (value, trial) => places.get(JSON.stringify(value))! + aside(trial),
    ticks: ticks.filter((_, index) => index % Math.ceil(ticks.length / MOST_TICKS) === 0),
  };
}

export function axesOf({ trials, logarithmic }: SweepView): Axis[] {
  function axis(id: string, title: Axis['title'], valueOf: (trial: TrialRow) => unknown, fewest: number): Axis {
    const given = trials.map(valueOf).filter((value) => value !== undefined);
    const values = [...new Map(given.map((value) => [JSON.stringify(value), value])).values()];
    const numeric = values.length >= fewest && values.every((value) => typeof value === 'number');
    const scale = numeric ? numberScale(values, logarithmic.includes(id.slice(1))) : listScale(values);
    const places = trials.map((trial) =>
      valueOf(trial) === undefined ? undefined : scale.of(valueOf(trial), trial.number),
    );
    return { id, title, ticks: scale.ticks, place: ({ number }) => places[number - 1] };
  }
  const names = [...new Set(trials.flatMap(({ params }) => Object.keys(params)))];
  return [
    ...names.map((name) => axis(`.${name}`, splitPath(name), ({ params }) => params[name], MOST_TICKS + 1)),
    axis('objective', ['tuning', 'Objective'], ({ metrics }) => metrics?.objective, 2),
  ];
}

export const isWithin = (trial: TrialRow, axes: Axis[], brushes: Brushes): boolean =>
  axes.every(({ id, place }) => {
    const brush = brushes.get(id);
    return !brush || (place(trial)! >= brush[0] && place(trial)! <= brush[1]);
  });
