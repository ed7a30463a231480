import { print } from '../../shared/cli.js';
import { InputError } from '../../shared/errors.js';
import { sweepCsv } from '../status/csv.js';
import type { SweepReport } from '../status/types.js';
import { plan, submissionOf, sweep } from '../submit.js';
import { readSweep } from '../sweep/spec.js';
import { SweepDisplay } from './sweep-display.js';
import { formatPlan, formatSweep } from './sweep-report.js';
import { assignmentsOf, detached, shown, type TrainOptions } from './train.js';

const ROWS_SHOWN = 100;

export interface SweepOptions extends Omit<TrainOptions, 'out'> {
  out?: string;
  extend?: number;
  dryRun?: boolean;
  detach?: boolean;
  json?: boolean;
  csv?: boolean;
}

export async function sweepCommand(file: string, given: SweepOptions): Promise<SweepReport | undefined> {
  const { out, coordinator, dryRun, detach, csv, extend } = given;
  if (out === undefined && coordinator === undefined && !dryRun) {
    throw new InputError('give --out, the folder for the results');
  }
  const options = { ...given, out: out ?? '.' };
  const settings = readSweep(file, assignmentsOf(options), extend);
  if (dryRun) return void print(await plan(settings, options), options, formatPlan);
  if (detach) {
    const submitted = await detached(options, (client) => client.submitSweep(submissionOf(settings, options)));
    return void print(submitted, options, ({ id }) => id);
  }
  const report = await shown(new SweepDisplay(), options, (all) => sweep(settings, all));
  if (csv) process.stdout.write(sweepCsv(report));
  else print(report, options, (all) => formatSweep(all, ROWS_SHOWN));
  return report;
}
