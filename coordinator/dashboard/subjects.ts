// Finds in the store what a request names. Paths come from its records, and never from the request.
import { InputError } from '../../shared/errors.js';
import type { StageResult } from '../events/types.js';
import { stageFolder } from '../run/context.js';
import { select, type Selection } from '../status/report.js';
import type { RunRecord, SharedStage, StageRecord, WorkRecord, WorkState } from '../store/records.js';
import { Store } from '../store/store.js';
import type { StageRow, Subject } from './api.js';

export interface Scope {
  /** The store's folder, and the one within it whose work is shown. */
  root: string;
  name: string;
  /** A coordinator is using the store. */
  attended: boolean;
  /** For a coordinator on the network, whose data sets may not lead out of its folders. */
  confined?: { data?: string };
}

export type Asked<Fields = Subject> = { scope: Scope } & Fields;

/** One stage of a run or a trial. */
export interface Link {
  row: StageRow;
  /** The id that its events are under. */
  run: string;
  shared?: SharedStage;
  /** Once it has begun. */
  begun?: { record: RunRecord; stage: StageRecord };
}

let opened: Store | undefined;

export const storeOf = ({ root }: Scope): Store => (opened ??= new Store(root));

export const shownIn = (scope: Scope): Selection => select(storeOf(scope), scope.name);

export const stateOf = ({ state }: WorkRecord, { attended }: Scope): WorkState =>
  state === 'running' && !attended ? 'stopped' : state;

export function stageRow({ name, state, step, steps, metrics, error, reason }: SharedStage, going: boolean): StageRow {
  const shown =
    state === 'training' && going ? 'running' : state === 'training' || state === 'waiting' ? 'queued' : state;
  return { name, state: shown, step: metrics ? steps : step, steps, note: error ?? reason };
}

function runLinks(record: RunRecord, scope: Scope): Link[] {
  const state = stateOf(record, scope);
  const current = record.stages.findIndex(({ result, steps }) => !result || result.steps !== steps);
  return record.stages.map((stage, index) => {
    const { name, progress, steps = 0 } = stage;
    const own = current < 0 || index < current ? 'finished' : index === current ? state : 'queued';
    return { row: { name, state: own, step: progress?.step ?? 0, steps }, run: record.id, begun: { record, stage } };
  });
}

export function chainOf({ scope, work, trial: number }: Asked): Link[] {
  const store = storeOf(scope);
  const { runs, sweeps } = shownIn(scope);
  const [run, sweep] = [runs.find(({ id }) => id === work), sweeps.find(({ id }) => id === work)];
  if (run) return runLinks(run, scope);
  const trial = sweep && store.trial(work, number);
  if (!trial) throw new InputError('there is no such run or trial');
  return (trial.stages[0] ?? []).map((id) => {
    const [shared, record] = [store.stages.get(id)!, store.runs.get(id)];
    const row = stageRow(shared, stateOf(sweep, scope) === 'running');
    return { row, run: id, shared, begun: record && { record, stage: record.stages.at(-1)! } };
  });
}

export interface Scored {
  record: RunRecord;
  stage: StageRecord;
  result: StageResult;
  folder: string;
}

/** The last stage that has a model. */
export function lastScored(scope: Scope, chain: Link[]): Scored | undefined {
  const { record, stage } = chain.findLast(({ begun }) => begun?.stage.result)?.begun ?? {};
  if (!record || !stage) return undefined;
  return { record, stage, result: stage.result!, folder: stageFolder({ store: storeOf(scope), record }, stage) };
}
