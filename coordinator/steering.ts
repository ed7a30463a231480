// Pausing, resuming and cancelling.
import { InputError } from '../shared/errors.js';
import type { Coordinator } from './coordinator.js';
import { select, theOnly } from './status/report.js';
import type { RunRecord, SweepRecord, WorkState } from './store/records.js';

export type Action = 'pause' | 'resume' | 'cancel';

export interface Target {
  /** An id, or a folder within the coordinator's, with all the work beneath it. */
  name: string;
  trial?: number;
}

export interface Steered {
  id: string;
  folder: string;
  trial?: number;
  state: string;
}

type Parts = Pick<Coordinator, 'store' | 'conductor' | 'runs' | 'sweeps'>;

const isSweep = (record: RunRecord | SweepRecord): record is SweepRecord => 'settings' in record;

const recordOf = ({ store }: Parts, id: string): RunRecord | SweepRecord =>
  (store.runs.get(id) ?? store.sweeps.get(id))!;

const UNENDED: WorkState[] = ['paused', 'stopped', 'running'];

/** `named` is false for work that lies beneath the target, where what has failed or was cancelled is left alone. */
function resume({ conductor, runs, sweeps }: Parts, record: RunRecord | SweepRecord, named: boolean): void {
  const { id, state } = record;
  if (conductor.isGoing(id) || !(UNENDED.includes(state) || (named && state !== 'finished'))) return;
  if (isSweep(record)) sweeps.resume(record);
  else runs.start(record);
}

async function halt(parts: Parts, id: string, state: 'paused' | 'cancelled'): Promise<void> {
  const { store, conductor } = parts;
  // It may have been halting already, for another reason, or be resumed meanwhile.
  while (conductor.isGoing(id)) await conductor.halt(id, state);
  const record = recordOf(parts, id);
  if (!UNENDED.includes(record.state) || record.state === state) return;
  record.state = state;
  const put = (): void => (isSweep(record) ? store.sweeps.put(record) : store.runs.put(record));
  store.commit(id, put, [{ type: isSweep(record) ? 'sweep' : 'run', state }]);
}

export async function steer(parts: Parts, { name, trial }: Target, action: Action): Promise<Steered[]> {
  const { store } = parts;
  const { runs, sweeps } = select(store, name);
  const all = [...runs, ...sweeps];
  if (trial) {
    const work = theOnly(all, name);
    const { id, folder } = work;
    if (action !== 'cancel') throw new InputError('a single trial can only be cancelled');
    if (!isSweep(work) || !store.trial(id, trial)) {
      throw new InputError(`--trial ${trial}: ${folder} has no such trial`);
    }
    parts.sweeps.cancelTrial(work, trial);
    return [{ id, folder, trial, state: store.trial(id, trial)!.state }];
  }
  if (action === 'resume') for (const record of all) resume(parts, record, all.length === 1);
  else await Promise.all(all.map(({ id }) => halt(parts, id, action === 'pause' ? 'paused' : 'cancelled')));
  return all.map(({ id, folder }) => ({ id, folder, state: recordOf(parts, id).state }));
}
