import { columns, counted, printable } from '../../shared/text.js';
import { paramNames } from '../status/csv.js';
import type { SweepReport, TrialReport } from '../status/types.js';
import type { TrialMetrics } from '../store/records.js';
import type { SweepPlan } from '../sweep/plan.js';
import { formatParam, formatParams } from './format.js';

const HEADINGS: [keyof TrialMetrics, string][] = [
  ['objective', 'objective'],
  ['tuningPsds1', 'tuning PSDS1'],
  ['tuningPsds2', 'tuning PSDS2'],
  ['testPsds1', 'test PSDS1'],
  ['testPsds2', 'test PSDS2'],
];
const STATE_ORDER = ['finished', 'running', 'pruned', 'failed', 'queued', 'cancelled'];

const byMerit = (a: TrialReport, b: TrialReport): number =>
  STATE_ORDER.indexOf(a.state) - STATE_ORDER.indexOf(b.state) ||
  (a.state === 'pruned' ? b.passed - a.passed : 0) ||
  (b.metrics?.objective ?? -1) - (a.metrics?.objective ?? -1);

const figure = ({ metrics, intervals }: TrialReport, name: keyof TrialMetrics): string =>
  metrics ? `${metrics[name].toFixed(4)}${intervals ? ` ±${intervals[name].toFixed(4)}` : ''}` : '';

/** Shows the best `most` trials. */
export function formatSweep(report: SweepReport, most = Infinity): string {
  const { folder, id, state, trials, planned, objective, best, stepsTrained, stepsUnshared, error } = report;
  const counts = STATE_ORDER.map((name) => [trials.filter((trial) => trial.state === name).length, name]).filter(
    ([count]) => count,
  );
  const shown = trials.toSorted(byMerit).slice(0, most);
  const names = paramNames({ trials: shown });
  const rows = shown.map((trial) => [
    String(trial.number),
    trial.state,
    ...names.map((name) => formatParam(trial.params[name])),
    ...HEADINGS.map(([name]) => figure(trial, name)),
  ]);
  const lines = [
    `Sweep ${folder} (${id}) is ${state}: ${[counted(planned, 'trial'), ...counts.map((count) => count.join(' '))].join(', ')}`,
    `The objective is ${objective} on the tuning split${shown.some(({ intervals }) => intervals) ? '; ± gives a 95 % interval over the repeats' : ''}`,
    rows.length > 0 && columns([['trial', 'state', ...names, ...HEADINGS.map(([, heading]) => heading)], ...rows]),
    shown.length < trials.length && `and ${trials.length - shown.length} more, which --all, --csv and --json list`,
    ...shown.map((trial) => trial.error && `Trial ${trial.number} failed: ${trial.error}`),
    error && `Failed: ${error}`,
    `${counted(stepsTrained, 'step')} trained since it was submitted; as separate runs its trials so far take ${stepsUnshared}`,
    best && `Best: trial ${best.number}, ${best.model}`,
  ];
  return printable(lines.filter(Boolean).join('\n'));
}

export function formatPlan({ name, trials, stages, steps, stepsUnshared, notes }: SweepPlan): string {
  const children = new Map<number | undefined, number[]>();
  stages.forEach(({ after }, index) => (children.get(after) ?? children.set(after, []).get(after)!).push(index));
  const branch = (parent: number | undefined, indent: string): string[][] =>
    (children.get(parent) ?? []).flatMap((index, place, all) => {
      const stage = stages[index];
      const [fork, below] = place === all.length - 1 ? ['└─ ', '   '] : ['├─ ', '│  '];
      const [first] = stage.trials;
      const users =
        stage.trials.length > 1
          ? counted(stage.trials.length, 'trial')
          : `trial ${first}  ${formatParams(trials[first - 1].params)}`;
      return [
        [indent + fork + stage.name, counted(stage.steps, 'step'), `seed ${stage.seed}`, users],
        ...branch(index, indent + below),
      ];
    });
  const total = `${counted(stages.length, 'stage')} and ${steps} steps, where separate runs would take ${stepsUnshared}`;
  const tree = stages.length > 0 ? [columns(branch(undefined, ''))] : [];
  return printable([`Sweep ${name}: ${counted(trials.length, 'trial')}`, ...tree, total, ...notes].join('\n'));
}
