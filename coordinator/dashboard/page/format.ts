import type { Figure } from '../sweep-api.js';

/** Each reads on both themes' backgrounds. */
const COLOURS = [
  '#6470f3',
  '#f08a24',
  '#16b087',
  '#e8528d',
  '#25a7e0',
  '#a566e8',
  '#c4a60c',
  '#e5533d',
  '#76b435',
  '#8a94a8',
];

export const colour = (index: number): string => COLOURS[index] ?? `hsl(${(137.5 * index) % 360} 62% 55%)`;

export const FIGURES: Record<Figure, string> = {
  objective: 'Objective',
  tuningPsds1: 'PSDS1',
  tuningPsds2: 'PSDS2',
  tuningF1: 'F1 sum',
  testPsds1: 'PSDS1',
  testPsds2: 'PSDS2',
};

export const score = (value?: number | null): string => value?.toFixed(4) ?? '–';

export const whole = (value: number): string => value.toLocaleString('en');

export const counted = (count: number, noun: string): string => `${whole(count)} ${noun}${count === 1 ? '' : 's'}`;

export function short(value: number): string {
  if (Number.isInteger(value)) return String(value);
  return Math.abs(value) < 1e-4 ? Number(value.toPrecision(3)).toExponential() : String(Number(value.toPrecision(3)));
}

export function param(value: unknown): string {
  if (typeof value === 'number') return short(value);
  return typeof value === 'string' ? value : (JSON.stringify(value) ?? '–');
}

export function duration(seconds: number): string {
  if (seconds < 60) return `${Math.round(seconds)} s`;
  return seconds < 3600 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

/** A moment in the viewer's own time, with its day unless that is today. */
export function clock(milliseconds: number): string {
  const moment = new Date(milliseconds);
  const isToday = moment.toDateString() === new Date().toDateString();
  return moment.toLocaleString('en-GB', { dateStyle: isToday ? undefined : 'medium', timeStyle: 'medium' });
}

export const percent = (share: number): string => `${100 * share}%`;

const collator = new Intl.Collator('en', { numeric: true });

/** Numbers by size, before all else by its text. */
export function compare(a: unknown, b: unknown): number {
  if (typeof a === 'number' && typeof b === 'number') return a - b;
  return Number(typeof b === 'number') - Number(typeof a === 'number') || collator.compare(param(a), param(b));
}

/** A field's path, as what leads to it and its own name. */
export const splitPath = (name: string): [string, string] => [
  name.slice(0, Math.max(0, name.lastIndexOf('.'))),
  name.slice(name.lastIndexOf('.') + 1),
];

/** For a line that is no class's or trial's own. */
export const NEUTRAL = '#7c8599';
