import { stringify } from 'csv-stringify/sync';
import type { TrialMetrics } from '../store/records.js';
import type { SweepReport } from './types.js';

const METRICS: (keyof TrialMetrics)[] = [
  'objective',
  'tuningPsds1',
  'tuningPsds2',
  'tuningF1',
  'testPsds1',
  'testPsds2',
];

export const paramNames = ({ trials }: Pick<SweepReport, 'trials'>): string[] => [
  ...new Set(trials.flatMap(({ params }) => Object.keys(params))),
];

/** Text that a spreadsheet would take for a formula is marked as text. */
export function sweepCsv(report: SweepReport): string {
  const names = paramNames(report);
  const spread = report.trials.some(({ intervals }) => intervals) ? METRICS : [];
  const header = ['trial', 'state', ...names, ...METRICS, ...spread.map((name) => `${name}Interval`), 'model', 'error'];
  const rows = report.trials.map(({ number, state, params, metrics, intervals, model, error }) => [
    number,
    state,
    ...names.map((name) => (params[name] === null ? 'null' : params[name])),
    ...METRICS.map((name) => metrics?.[name]),
    ...spread.map((name) => intervals?.[name]),
    model,
    error,
  ]);
  return stringify([header, ...rows], { escape_formulas: true, cast: { boolean: String } });
}
