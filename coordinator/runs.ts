// The runs that a coordinator has: starts and resumes them, and records how each ends.
import { randomBytes } from 'node:crypto';
import { once, setMaxListeners } from 'node:events';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Device } from '../shared/engine/devices.js';
import { ExplainedError, InputError, messageOf } from '../shared/errors.js';
import { differences } from '../shared/recipe/layers.js';
import type { Stage } from '../shared/recipe/stages.js';
import type { EventBody, RunEvent, RunNews } from './events/types.js';
import type { Fleet, WorkerNews } from './fleet/fleet.js';
import { conflictingChanges, withProgressOf } from './resubmission.js';
import { MODEL_FILE } from './run/context.js';
import { performRun } from './run/run.js';
import type { RunRecord, Store } from './store/store.js';

export interface RunRequest {
  stages: Stage[];
  data: string;
  /** Relative to the coordinator's folder. */
  folder: string;
  threads?: number;
  /** Moves the run to this kind of worker. */
  device?: Device['kind'];
}

export interface Cursor {
  run: string;
  /** The number of the last event already seen. */
  after: number;
}

interface ActiveRun extends Cursor {
  record: RunRecord;
  ended: Promise<void>;
}

export class Runs {
  private readonly active = new Map<string, ActiveRun>();
  /** Endings that the store could not take, as on a full disk. */
  private readonly unrecorded = new Map<string, Error>();
  private readonly stopping = new AbortController();

  constructor(
    private readonly root: string,
    private readonly store: Store,
    private readonly fleet: Fleet,
    private readonly device: Device,
  ) {
    setMaxListeners(0, this.stopping.signal);
    fleet.setMaxListeners(0);
  }

  /** Goes on with the runs that were going when the last coordinator stopped. */
  resumeActive(): void {
    for (const record of this.store.runs()) if (record.active) this.start(record);
  }

  submit({ stages, data, folder, threads, device }: RunRequest): Cursor {
    const path = join(this.root, folder);
    const known = this.store.runIn(folder);
    const going = known && this.active.get(known.id);
    // A run that has saved nothing binds nobody.
    const begun = going?.record ?? (known?.stages[0].progress && known);
    if (!begun) {
      if (existsSync(join(path, MODEL_FILE))) {
        throw new InputError(`${path} holds a model from another run; use another --out`);
      }
      return this.start({
        id: known?.id ?? randomBytes(8).toString('hex'),
        folder,
        stages,
        data,
        threads,
        device,
        active: true,
      });
    }
    const changes = [
      ...conflictingChanges(begun.stages, stages, Boolean(going)),
      ...differences({ threads: begun.threads }, { threads: threads ?? begun.threads }),
      ...(going ? differences({ data: begun.data }, { data }) : []),
    ];
    if (changes.length > 0) {
      throw new InputError(`${path} holds a run with other settings (${changes.join('; ')}); use another --out`);
    }
    if (going) return { run: going.run, after: going.after };
    return this.start({
      ...begun,
      stages: withProgressOf(begun.stages, stages),
      data,
      device: device ?? begun.device,
      active: true,
    });
  }

  /** Each event after the cursor, until the run is no longer going. */
  async *follow({ run, after }: Cursor, signal?: AbortSignal): AsyncGenerator<RunEvent> {
    for (let seen = after; ;) {
      const events = this.store.eventsAfter(run, seen);
      if (events.length > 0) {
        yield* events;
        seen = events.at(-1)!.number;
      } else if (this.active.has(run)) await once(this.store, 'events', { signal });
      else if (this.unrecorded.has(run)) throw this.unrecorded.get(run);
      else return;
    }
  }

  /** Each run saves what it has, and stays marked to go on. */
  async stop(): Promise<void> {
    this.stopping.abort();
    await Promise.all([...this.active.values()].map(({ ended }) => ended));
  }

  private start(record: RunRecord): Cursor {
    const cursor = { run: record.id, after: this.store.lastNumber(record.id) };
    const present = this.fleet.workers.map((info): EventBody => ({ type: 'worker', ...info, state: 'joined' }));
    this.store.save(record, ...present);
    this.unrecorded.delete(record.id);
    this.active.set(record.id, { ...cursor, record, ended: this.conduct(record) });
    return cursor;
  }

  private async conduct(record: RunRecord): Promise<void> {
    const { store, fleet, device } = this;
    // Ends the run's other tasks when one of them fails.
    const own = new AbortController();
    const signal = AbortSignal.any([own.signal, this.stopping.signal]);
    setMaxListeners(0, signal);
    const tell = (news: WorkerNews): void => {
      try {
        store.append(record.id, { type: 'worker', ...news });
      } catch (error) {
        own.abort(error);
      }
    };
    fleet.on('worker', tell);
    const news = await performRun({
      record,
      folder: join(this.root, record.folder),
      store,
      fleet,
      device,
      signal,
    }).then(
      (result): RunNews => ({ state: 'finished', result }),
      (error): RunNews =>
        this.stopping.signal.aborted
          ? { state: 'stopped' }
          : { state: 'failed', error: messageOf(error), badInput: error instanceof InputError },
    );
    own.abort();
    fleet.off('worker', tell);
    this.active.delete(record.id);
    try {
      store.save({ ...record, active: news.state === 'stopped' }, { type: 'run', ...news });
    } catch (error) {
      const cause = news.state === 'failed' ? news.error : messageOf(error);
      this.unrecorded.set(record.id, new ExplainedError(`cannot write to the store in ${this.root}: ${cause}`));
      store.emit('events', record.id);
    }
  }
}
