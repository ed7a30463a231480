// What runs and sweeps have in common while they go: they can be halted and followed, and their ending is recorded.
import { EventEmitter, once, setMaxListeners } from 'node:events';
import { InputError, messageOf } from '../shared/errors.js';
import { STOPPING } from '../shared/rpc/endpoint.js';
import { withRoom } from '../shared/storage/room.js';
import type { EventBody, Halt, Outcome, RunEvent } from './events/types.js';
import type { WorkerNews } from './fleet/members.js';
import type { Services } from './services.js';
import type { WorkRecord } from './store/records.js';

const MAX_GOING = 1000;

export interface Cursor {
  run: string;
  /** The number of the last event already seen. */
  after: number;
}

export class Halted extends Error {
  constructor(readonly state: Halt) {
    super(state);
  }
}

/** The caller should ask the next coordinator. */
export class Stopping extends Error {
  constructor() {
    super(STOPPING);
  }
}

/** The signal that `perform` gets also aborts when it has ended, which ends whatever it left running. */
export async function outcomeOf<Result>(
  halt: AbortSignal,
  perform: (signal: AbortSignal) => Promise<Result>,
): Promise<Outcome<Result>> {
  const own = new AbortController();
  const pass = (): void => own.abort(halt.reason);
  setMaxListeners(0, own.signal, halt);
  halt.addEventListener('abort', pass);
  try {
    halt.throwIfAborted();
    return { state: 'finished', result: await perform(own.signal) };
  } catch (error) {
    if (halt.aborted) return { state: halt.reason instanceof Halted ? halt.reason.state : 'stopped' };
    return { state: 'failed', error: messageOf(error), badInput: error instanceof InputError };
  } finally {
    halt.removeEventListener('abort', pass);
    own.abort();
  }
}

export interface Performance<Result> {
  record: WorkRecord;
  /** Writes the record as it is now. */
  put(): void;
  perform(signal: AbortSignal): Promise<Result>;
  ending(outcome: Outcome<Result>): EventBody;
}

export class Conductor extends EventEmitter<{ state: [WorkRecord] }> {
  private readonly going = new Map<string, { cursor: Cursor; halt: AbortController; ended: Promise<void> }>();
  private readonly stopping = new AbortController();

  constructor(private readonly services: Services) {
    super();
    services.fleet.on('worker', (news) => {
      for (const id of this.going.keys()) services.store.append(id, { type: 'worker', ...news });
    });
  }

  readonly isGoing = (id: string): boolean => this.going.has(id);

  /** From where it last started, if it is going. */
  cursorOf(id: string): Cursor | undefined {
    const going = this.going.get(id);
    return going && { ...going.cursor };
  }

  /** `prepare` is one transaction with the start. */
  start<Result>(performance: Performance<Result>, prepare = (): void => {}): Cursor {
    const { store, fleet } = this.services;
    const { record } = performance;
    this.stopping.signal.throwIfAborted();
    if (this.going.size >= MAX_GOING) {
      throw new InputError(`${MAX_GOING} runs and sweeps are going, which is the limit`);
    }
    const cursor = { run: record.id, after: store.lastNumber(record.id) };
    const present = fleet.members.map(({ info }): WorkerNews => ({ ...info, state: 'joined' }));
    Object.assign(record, { state: 'running', error: undefined });
    const events = present.map((news): EventBody => ({ type: 'worker', ...news }));
    store.commit(record.id, () => [performance.put(), prepare()], events);
    const halt = new AbortController();
    this.going.set(record.id, { cursor, halt, ended: this.conduct(performance, halt.signal) });
    this.emit('state', record);
    return { ...cursor };
  }

  /** Resolves once it has saved what it has. */
  async halt(id: string, state: Halt): Promise<void> {
    const going = this.going.get(id);
    going?.halt.abort(new Halted(state));
    await going?.ended;
  }

  async stop(): Promise<void> {
    this.stopping.abort(new Stopping());
    await Promise.all([...this.going.keys()].map((id) => this.halt(id, 'stopped')));
    // Wakes those who follow paused work.
    this.services.store.emit('events', '');
  }

  /** Throws once this coordinator is stopping, if the next one may go on with this work. */
  requireNoSuccessor(id: string): void {
    const { store } = this.services;
    const { state } = store.sweeps.get(id) ?? store.runs.get(id) ?? {};
    if (state === 'running' || state === 'stopped' || state === 'paused') this.stopping.signal.throwIfAborted();
  }

  /** Each event after the cursor, for as long as `waits` says that more may come. */
  async *follow({ run, after }: Cursor, waits: () => boolean, signal?: AbortSignal): AsyncGenerator<RunEvent> {
    const { store } = this.services;
    for (let seen = after; ;) {
      const events = store.eventsAfter(run, seen);
      if (events.length > 0) {
        yield* events;
        seen = events.at(-1)!.number;
      } else if (waits() && (this.going.has(run) || !this.stopping.signal.aborted)) {
        await once(store, 'events', { signal });
      } else return;
    }
  }

  private async conduct<Result>({ record, put, perform, ending }: Performance<Result>, halt: AbortSignal) {
    const { store, log } = this.services;
    const outcome = await outcomeOf(halt, perform);
    Object.assign(record, { state: outcome.state, error: 'error' in outcome ? outcome.error : undefined });
    this.emit('state', record);
    const finish = (): void => {
      store.commit(record.id, put, [ending(outcome)]);
      this.going.delete(record.id);
    };
    // An ending that cannot be recorded leaves the work marked to go on.
    await withRoom(finish, this.stopping.signal, log).catch((error) => {
      log(`Cannot write to the store in ${store.root}: ${messageOf(error)}`);
      this.going.delete(record.id);
      store.emit('events', record.id);
    });
  }
}
