// Reads runs and sweeps from a store, whether or not a coordinator is using it.
import { join } from 'node:path';
import { InputError } from '../../shared/errors.js';
import { MODEL_FILE } from '../run/context.js';
import {
  isOpen,
  SHARED_STAGES,
  type RunRecord,
  type SharedStage,
  type SweepRecord,
  type Trial,
  type WorkRecord,
} from '../store/records.js';
import type { Store } from '../store/store.js';
import type { FleetReport, RunReport, Status, SweepReport, TrialReport } from './types.js';

export interface Selection {
  runs: RunRecord[];
  sweeps: SweepRecord[];
}

/** `name` is an id, or a folder relative to the store's: the work in it, or else all the work beneath it. */
export function select(store: Store, name: string): Selection {
  const folder = join(name, '.').replace(/\/$/, '');
  const all = { runs: store.runs.all(), sweeps: store.sweeps.all() };
  const tests = [
    (record: WorkRecord) => record.id === name || record.folder === folder,
    (record: WorkRecord) => folder === '.' || record.folder.startsWith(`${folder}/`),
  ];
  const found = tests
    .map((test) => ({ runs: all.runs.filter(test), sweeps: all.sweeps.filter(test) }))
    .find(({ runs, sweeps }) => runs.length + sweeps.length > 0);
  if (!found && folder !== '.') throw new InputError(`${name} holds no run or sweep`);
  return found ?? all;
}

/** For a command that takes only one. */
export function theOnly<Work extends WorkRecord>(all: Work[], name: string): Work {
  if (all.length === 1) return all[0];
  if (all.length === 0) throw new InputError(`${name} holds no run or sweep`);
  throw new InputError(`${name} holds several; name one of ${all.map(({ folder }) => folder).join(', ')}`);
}

export function trialOf<Work extends WorkRecord>(work: Work | SweepReport, number: number): TrialReport {
  const trial = 'trials' in work ? work.trials[number - 1] : undefined;
  if (!trial) throw new InputError(`--trial ${number}: ${work.folder} has no such trial`);
  return trial;
}

const trained = ({ metrics, step, steps }: SharedStage): number => (metrics ? steps : step);

export function sweepReport(store: Store, { settings, best, planned, ...record }: SweepRecord): SweepReport {
  const stored = store.trials(record.id);
  const ids = new Set(stored.flatMap(({ stages }) => stages.flat()));
  const stages = new Map([...ids].map((id) => [id, store.stages.get(id)!]));
  const going = record.state === 'running';
  for (const stage of stages.values()) if (!going && stage.state === 'training') stage.state = 'waiting';
  const reportOf = (trial: Trial): TrialReport => {
    const last = stages.get(trial.stages[0]?.at(-1) ?? '');
    const state = going || !isOpen(trial) ? trial.state : record.state === 'cancelled' ? 'cancelled' : 'queued';
    // A trial without scores may still list the stages of an earlier submission.
    if (!trial.metrics || !last?.metrics) return { ...trial, state };
    return {
      ...trial,
      state,
      model: `${store.root}/${SHARED_STAGES}/${last.id}/${MODEL_FILE}`,
      weightsSha256: last.weightsSha256,
    };
  };
  const trials = stored.map(reportOf);
  return {
    ...record,
    name: settings.spec.name,
    objective: settings.spec.objective,
    planned: Math.max(planned + trials.filter((trial) => trial.extends).length, trials.length),
    trials,
    best: trials[(best ?? 0) - 1] ?? null,
    stages: [...stages.values()],
    stepsUnshared: stored
      .flatMap((trial) => trial.stages.flat())
      .reduce((sum, id) => sum + trained(stages.get(id)!), 0),
  };
}

export const runReport = ({ stages, ...record }: RunRecord): RunReport => ({
  ...record,
  stages: stages.map(({ name, progress, steps, result }) => ({ name, step: progress?.step ?? 0, steps, result })),
});

/** `isGoing` tells work that is running from work whose coordinator was killed. */
export function statusOf(
  store: Store,
  name: string,
  fleet: FleetReport | null = null,
  isGoing: (id: string) => boolean = () => false,
): Status {
  const { runs, sweeps } = select(store, name);
  const truthful = <Work extends WorkRecord>(record: Work): Work =>
    record.state === 'running' && !isGoing(record.id) ? { ...record, state: 'stopped' } : record;
  return store.snapshot(() => ({
    runs: runs.map((record) => runReport(truthful(record))),
    sweeps: sweeps.map((record) => sweepReport(store, truthful(record))),
    fleet,
  }));
}
