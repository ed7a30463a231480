// Finds in the store what a request names. Paths come from its records, and never from the request.
import { join } from 'node:path';
import { InputError } from '../../shared/util/errors.js';
import type { StageResult } from '../store/events.js';
import {
  isOpen,
  type JobRecord,
  type JobState,
  type RunRecord,
  type StageRecord,
  type StageSummary,
} from '../store/records.js';
import { Store } from '../store/store.js';
import type { StageRow, Subject } from './api.js';

export interface Scope {
  /** The store's folder, and the one within it whose jobs are shown. */
  root: string;
  name: string;
  /** A coordinator is using the store. */
  inUse: boolean;
  /** For a coordinator on the network, whose data sets may not lead out of its folders. */
  confined?: { data?: string };
}

export type Asked<Fields = Subject> = { scope: Scope } & Fields;

/** One stage of a run or a trial. */
export interface Link {
  row: StageRow;
  /** The id that its events are under. */
  run: string;
  /** The path of its job's data set. */
  data: string;
  /** A cached stage has none until it begins. */
  stage?: StageRecord;
}

let opened: Store | undefined;

export const storeOf = ({ root }: Scope): Store => (opened ??= new Store(root));

export const shownIn = (scope: Scope): JobRecord[] => storeOf(scope).jobs.select(scope.name);

export const stateOf = ({ state }: JobRecord, { inUse }: Scope): JobState =>
  state === 'running' && !inUse ? 'stopped' : state;

/** A stage that no open trial has `awaited` will never start. */
export function stageRow(
  { name, state, step, steps, metrics, error, reason }: StageSummary,
  active: boolean,
  awaited: boolean,
): StageRow {
  const idle = awaited ? 'queued' : 'cancelled';
  const shown = state === 'training' && active ? 'running' : state === 'training' || state === 'waiting' ? idle : state;
  return { name, state: shown, step: metrics ? steps : step, steps, note: error ?? reason };
}

function runLinks(record: RunRecord, scope: Scope): Link[] {
  const state = stateOf(record, scope);
  const stages = record.stages.map((id) => storeOf(scope).stages.get(id)!);
  const current = stages.findIndex(({ result, steps }) => !result || result.steps !== steps);
  return stages.map((stage, index) => {
    const { name, step, steps } = stage;
    const own = current < 0 || index < current ? 'finished' : index === current ? state : 'queued';
    return { row: { name, state: own, step, steps }, run: record.id, data: record.data, stage };
  });
}

export function chainOf({ scope, job, trial: number }: Asked): Link[] {
  const { stages, trials } = storeOf(scope);
  const record = shownIn(scope).find(({ id }) => id === job);
  if (record?.kind === 'run') return runLinks(record, scope);
  const trial = record && trials.get(job, number);
  if (!trial) throw new InputError('there is no such run or trial');
  const state = stateOf(record, scope);
  return (trial.stages[0] ?? []).map((id) => {
    const row = stageRow(stages.summary(id)!, state === 'running', isOpen(trial) && state !== 'cancelled');
    return { row, run: id, data: record.data, stage: stages.get(id) };
  });
}

export interface Scored {
  data: string;
  stage: StageRecord;
  result: StageResult;
  folder: string;
}

/** The last stage that has a model. */
export function lastScored(scope: Scope, chain: Link[]): Scored | undefined {
  const { data, stage } = chain.findLast((link) => link.stage?.result) ?? {};
  return stage && { data: data!, stage, result: stage.result!, folder: join(scope.root, stage.folder) };
}
