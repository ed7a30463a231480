import { InputError } from '../../shared/errors.js';
import type { Access } from '../../shared/rpc/endpoint.js';
import { columns, counted, printable } from '../../shared/text.js';
import { withSource } from '../source.js';
import { sweepCsv } from '../status/csv.js';
import { theOnly } from '../status/report.js';
import type { FleetReport, RunReport, Status, SweepReport } from '../status/types.js';
import { formatWork } from './format.js';
import { formatSweep } from './sweep-report.js';

const ROWS_SHOWN = 20;

export interface StatusOptions extends Partial<Access> {
  json?: boolean;
  csv?: boolean;
  all?: boolean;
}

function section(title: string, rows: string[][], most: number): string[] {
  if (rows.length === 0) return [];
  return [
    title,
    columns(rows.slice(0, most).map((row) => ['', ...row])),
    ...(rows.length > most ? [`  and ${rows.length - most} more`] : []),
  ];
}

function formatRun({ folder, id, state, error, stages }: RunReport): string {
  const rows = stages.map(({ name, step, steps, result }) => {
    const score = result?.[result.use];
    return [
      name,
      steps ? `step ${step}/${steps}` : `step ${step}`,
      score ? `test PSDS1 ${score.psds1.toFixed(4)}  PSDS2 ${score.psds2.toFixed(4)}` : '',
    ];
  });
  return section(
    printable(`Run ${formatWork(folder, id)} is ${state}${error ? `: ${error}` : ''}`),
    rows,
    Infinity,
  ).join('\n');
}

function formatGoingSweep(report: SweepReport, most: number): string {
  const rows = report.stages
    .filter(({ state }) => state === 'training')
    .map(({ name, id, step, steps, reason }) => [`${name} ${id}`, `step ${step}/${steps}`, `started as ${reason}`]);
  return [formatSweep(report, most), ...section('Training:', rows, most)].join('\n');
}

function formatFleet({ workers, waiting, usefulSeconds, wastedSeconds }: FleetReport, most: number): string {
  const rows = workers.flatMap(({ name, hardware, draining, tasks }) => {
    const doing = tasks.map(({ stage, label, reason }) => [`${stage}, ${label}`, `as ${reason}`]);
    return (doing.length > 0 ? doing : [[draining ? 'draining' : 'idle', '']]).map((cells) => [
      name,
      hardware,
      ...cells,
    ]);
  });
  const kept =
    usefulSeconds > 0
      ? `; ${((100 * usefulSeconds) / (usefulSeconds + wastedSeconds)).toFixed(1)} % of their work was kept`
      : '';
  return [
    ...(workers.length > 0
      ? section(`${counted(workers.length, 'worker')}${kept}:`, rows, most)
      : ['No worker has joined']),
    ...section(
      'Waiting:',
      waiting.map(({ stage, label, reason }) => [`${stage}, ${label}`, `as ${reason}`]),
      most,
    ),
  ].join('\n');
}

function formatStatus({ runs, sweeps, fleet }: Status, most: number): string {
  const work = [...runs.map(formatRun), ...sweeps.map((report) => formatGoingSweep(report, most))];
  return [
    ...(work.length > 0 ? work : ['Nothing has been submitted']),
    ...(fleet ? [formatFleet(fleet, most)] : []),
  ].join('\n\n');
}

export async function statusCommand(target: string, options: StatusOptions): Promise<void> {
  const status = await withSource(target, options, ({ source, name }) => source.status(name));
  if (!options.csv) {
    return console.log(
      options.json ? JSON.stringify(status) : formatStatus(status, options.all ? Infinity : ROWS_SHOWN),
    );
  }
  if (status.sweeps.length === 0) throw new InputError(`--csv lists a sweep's trials, and ${target} holds no sweep`);
  process.stdout.write(sweepCsv(theOnly(status.sweeps, target)));
}
