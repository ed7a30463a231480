// A sweep's results: its report, and the files that hold it.
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { stringify } from 'csv-stringify/sync';
import { writeWhole } from '../../shared/util/files.js';
import { MODEL_FILE, SHARED_STAGES } from '../store/folders.js';
import {
  isOpen,
  jobSummary,
  joinClasses,
  type HardwareClasses,
  type JobSummary,
  type StageSummary,
  type SweepRecord,
  type Trial,
  type TrialMetrics,
  type TrialReport,
} from '../store/records.js';
import type { Store } from '../store/store.js';

/** What `sweep --json` prints. docs/sweeps.md describes each field. */
export interface SweepReport extends JobSummary {
  name: string;
  objective: string;
  /** How many trials it will have, of which TPE's later ones are not in `trials` until they are chosen. */
  planned: number;
  trials: TrialReport[];
  best: TrialReport | null;
  /** Whether the best trial's model beats a constant guess. */
  learned?: boolean;
  stages: StageSummary[];
  stepsTrained: number;
  /** What its trials would have taken so far as separate runs. */
  stepsUnshared: number;
  /** Those that it began on, and those that trained its stages. */
  hardwareClasses?: HardwareClasses;
}

const trained = ({ metrics, step, steps }: StageSummary): number => (metrics ? steps : step);

/**
 * Gives a trial's state as it is shown. The store has a trial as queued until its own last stage starts, but it is
 * running whenever its steps are being trained: in a stage that it shares, or in a shorter one that it will go on from.
 */
export function shownStates(stages: Iterable<StageSummary>): (trial: Trial) => Trial['state'] {
  const all = [...stages];
  const shortest = new Map<string | undefined, number>();
  for (const { state, lineage, steps } of all) {
    if (state === 'training') shortest.set(lineage, Math.min(steps, shortest.get(lineage) ?? Infinity));
  }
  const isMoving = ({ state, lineage, steps }: StageSummary): boolean =>
    state === 'training' || (state === 'waiting' && steps >= (shortest.get(lineage) ?? Infinity));
  const moving = new Set(all.filter(isMoving).map(({ id }) => id));
  return ({ state, stages }) => (state === 'queued' && stages.flat().some((id) => moving.has(id)) ? 'running' : state);
}

export function sweepReport(store: Store, record: SweepRecord): SweepReport {
  const { settings, best, planned, stepsTrained, firstClasses } = record;
  const stored = store.trials.all(record.id);
  const ids = new Set(stored.flatMap(({ stages }) => stages.flat()));
  const stages = new Map([...ids].map((id) => [id, store.stages.summary(id)!]));
  const active = record.state === 'running';
  for (const stage of stages.values()) if (!active && stage.state === 'training') stage.state = 'waiting';
  const stateOf = shownStates(stages.values());
  const reportOf = (trial: Trial): TrialReport => {
    const last = stages.get(trial.stages[0]?.at(-1) ?? '');
    const state = active || !isOpen(trial) ? stateOf(trial) : record.state === 'cancelled' ? 'cancelled' : 'queued';
    // A trial without scores may still list the stages of an earlier submission.
    if (!trial.metrics || !last?.metrics) return { ...trial, state };
    const repeats = trial.stages.map((chain) => store.stages.repeat(chain.at(-1)!));
    return {
      ...trial,
      state,
      ...(repeats.every((repeat) => repeat !== undefined) && { repeats }),
      model: `${store.root}/${SHARED_STAGES}/${last.id}/${MODEL_FILE}`,
      weightsSha256: last.weightsSha256,
    };
  };
  const trials = stored.map(reportOf);
  const leader = trials[(best ?? 0) - 1] ?? null;
  return {
    ...jobSummary(record),
    stepsTrained,
    name: settings.spec.name,
    objective: settings.spec.objective,
    planned: Math.max(planned + trials.filter((trial) => trial.extends).length, trials.length),
    trials,
    best: leader,
    learned: leader ? store.stages.get(leader.stages[0]?.at(-1) ?? '')?.result?.learned : undefined,
    stages: [...stages.values()],
    hardwareClasses:
      firstClasses && joinClasses(firstClasses, ...[...stages.values()].map((stage) => stage.hardwareClasses)),
    stepsUnshared: stored
      .flatMap((trial) => trial.stages.flat())
      .reduce((sum, id) => sum + trained(stages.get(id)!), 0),
  };
}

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

export type NamedFile = [name: string, content: Buffer];

export const jsonFile = (value: unknown): NamedFile => [
  'results.json',
  Buffer.from(`${JSON.stringify(value, null, 2)}\n`),
];

export const modelFile = async (path?: string): Promise<NamedFile[]> =>
  path ? [[MODEL_FILE, (await import('../../shared/formats/model-file.js')).checkedModelBytes(path)]] : [];

/** The results so far, with the best trial's model. */
export const sweepFiles = async (report: SweepReport): Promise<NamedFile[]> => [
  jsonFile(report),
  ['results.csv', Buffer.from(sweepCsv(report))],
  ...(await modelFile(report.best?.model)),
];

/** Keeps a table that is about to be replaced, if it has any scores, and gives the path of its CSV. */
export function keepEarlierResults(store: Store, record: SweepRecord): string | undefined {
  const report = sweepReport(store, record);
  if (!report.trials.some(({ metrics }) => metrics)) return undefined;
  const folder = join(store.root, record.folder);
  const pathOf = (number: number, extension: string): string => join(folder, `earlier-results-${number}.${extension}`);
  let number = 1;
  while (existsSync(pathOf(number, 'json'))) number++;
  mkdirSync(folder, { recursive: true });
  writeFileSync(pathOf(number, 'csv'), sweepCsv(report), { flush: true });
  writeFileSync(pathOf(number, 'json'), jsonFile(report)[1], { flush: true });
  return pathOf(number, 'csv');
}

/** Into the folder of a sweep that has ended. */
export async function writeResults(store: Store, record: SweepRecord): Promise<SweepReport> {
  const report = sweepReport(store, { ...record, state: record.best ? 'finished' : 'failed' });
  for (const [name, content] of await sweepFiles(report)) {
    await writeWhole(join(store.root, record.folder, name), [content]);
  }
  // That of an earlier submission would pass for this one's. Its stage still has it.
  if (!report.best) await rm(join(store.root, record.folder, MODEL_FILE), { force: true });
  return report;
}
