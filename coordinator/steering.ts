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

/** `named` is false for work that lies beneath the target, where what has failed or was cancelled is left alone. */
async function steerOne(parts: Parts, record: RunRecord | SweepRecord, action: Action, named: boolean): Promise<void> {
  const { store, conductor, runs, sweeps } = parts;
  const { id, state } = record;
  const resting: WorkState[] = ['paused', 'stopped', 'running'];
  if (action === 'resume') {
    if (conductor.cursorOf(id) || !(resting.includes(state) || (named && state !== 'finished'))) return;
    return void (isSweep(record) ? sweeps.start(record) : runs.start(record));
  }
  const halt = action === 'pause' ? 'paused' : 'cancelled';
  if (conductor.cursorOf(id)) return conductor.halt(id, halt);
  if (!resting.includes(state) || state === halt) return;
  record.state = halt;
  const put = (): void => (isSweep(record) ? store.sweeps.put(record) : store.runs.put(record));
  store.commit(id, put, [{ type: isSweep(record) ? 'sweep' : 'run', state: halt }]);
}

export async function steer(parts: Parts, { name, trial }: Target, action: Action): Promise<Steered[]> {
  const { store } = parts;
  const { runs, sweeps } = select(store, name);
  if (trial) {
    const sweep = theOnly(sweeps, name);
    if (action !== 'cancel') throw new InputError('a single trial can only be cancelled');
    if (!store.trial(sweep.id, trial)) throw new InputError(`--trial ${trial}: ${sweep.folder} has no such trial`);
    parts.sweeps.cancelTrial(sweep, trial);
    return [{ id: sweep.id, folder: sweep.folder, trial, state: store.trial(sweep.id, trial)!.state }];
  }
  const all = [...runs, ...sweeps];
  await Promise.all(all.map((record) => steerOne(parts, record, action, all.length === 1)));
  return all.map(({ id, folder }) => ({ id, folder, state: (store.runs.get(id) ?? store.sweeps.get(id))!.state }));
}
