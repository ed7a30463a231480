// The runs that a coordinator has: starts and resumes them, and records how each ends.
import { randomBytes } from 'node:crypto';
import { once, setMaxListeners } from 'node:events';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { ExplainedError, InputError, messageOf } from '../shared/errors.js';
import { differences } from '../shared/recipe/load.js';
import type { Recipe } from '../shared/recipe/schema.js';
import type { EventBody, RunEvent, RunNews } from './events/types.js';
import type { Fleet, WorkerNews } from './fleet/fleet.js';
import { MODEL_FILE, performRun } from './run/run.js';
import type { RunRecord, Store } from './store/store.js';

export interface RunRequest {
  recipe: Recipe;
  data: string;
  /** Relative to the coordinator's folder. */
  folder: string;
  threads?: number;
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

/** No step depends on these, so a run can be made longer. */
const LENGTH_FIELD = /^(epochs|maxSteps):/;

export class Runs {
  private readonly active = new Map<string, ActiveRun>();
  /** Endings that the store could not take, as on a full disk. */
  private readonly unrecorded = new Map<string, Error>();
  private readonly stopping = new AbortController();

  constructor(
    private readonly root: string,
    private readonly store: Store,
    private readonly fleet: Fleet,
  ) {
    setMaxListeners(0, this.stopping.signal);
    fleet.setMaxListeners(0);
  }

  /** Goes on with the runs that were going when the last coordinator stopped. */
  resumeActive(): void {
    for (const record of this.store.runs()) if (record.active) this.start(record);
  }

  submit({ recipe, data, folder, threads }: RunRequest): Cursor {
    const path = join(this.root, folder);
    const known = this.store.runIn(folder);
    const going = known && this.active.get(known.id);
    // A run that has saved nothing binds nobody.
    const begun = going?.record ?? (known?.progress && known);
    if (!begun && existsSync(join(path, MODEL_FILE))) {
      throw new InputError(`${path} holds a model from another run; use another --out`);
    }
    if (!begun) {
      return this.start({
        id: known?.id ?? randomBytes(8).toString('hex'),
        folder,
        recipe,
        data,
        threads,
        active: true,
      });
    }
    const changes = differences(
      { ...begun.recipe, threads: begun.threads },
      { ...recipe, threads: threads ?? begun.threads },
    )
      .concat(going ? differences({ data: begun.data }, { data }) : [])
      .filter((change) => going || !LENGTH_FIELD.test(change));
    if (changes.length > 0) {
      throw new InputError(`${path} holds a run with other settings (${changes.join('; ')}); use another --out`);
    }
    return going ? { run: going.run, after: going.after } : this.start({ ...begun, recipe, data, active: true });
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
    const { store, fleet } = this;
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
    const news = await performRun({ record, folder: join(this.root, record.folder), store, fleet, signal }).then(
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
