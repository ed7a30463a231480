// One sweep while it goes: it keeps its trials moving, and trains the stages that the scheduler lets it start.
import { EventEmitter, once } from 'node:events';
import { setImmediate } from 'node:timers/promises';
import { ExplainedError, InputError } from '../../shared/errors.js';
import type { Recipe } from '../../shared/recipe/schema.js';
import { release } from '../../shared/release.js';
import { withRoom } from '../../shared/storage/room.js';
import { Halted } from '../conductor.js';
import type { SweepResult } from '../events/types.js';
import { hardwareOf } from '../fleet/hardware.js';
import type { Claimant } from '../scheduler/admit.js';
import type { Services } from '../services.js';
import type { SweepReport } from '../status/types.js';
import type { SweepRecord } from '../store/records.js';
import type { Library } from './library.js';
import { Naming, withTestFingerprint, type NamedData, type Node } from './nodes.js';
import { writeResults } from './results.js';
import { Search } from './search.js';
import { trainNode } from './train-node.js';
import type { TrialStages } from './trial-stages.js';
import { Trials } from './trials.js';

interface Started {
  node: Node;
  training: boolean;
  halt: AbortController;
  ended: Promise<void>;
}

/** `demand` says that what it could start, or what it holds, has changed. */
export class Sweep extends EventEmitter<{ demand: []; wake: [] }> {
  readonly trials: Trials;
  /** Only while it may start stages. */
  private search?: Search;
  private readonly started = new Map<string, Started>();
  private stale = true;
  private badInput = false;
  private crash?: unknown;

  constructor(
    readonly record: SweepRecord,
    private readonly stages: TrialStages,
    private readonly services: Services,
    private readonly library: Library,
  ) {
    super();
    this.trials = new Trials(services.store, record, library);
  }

  get claim(): Claimant<Node> {
    const started = [...this.started.values()];
    return {
      started: started.length,
      training: started.reduce((sum, { node, training }) => sum + (training ? node.shards : 0), 0),
      ready: this.search?.ready() ?? [],
    };
  }

  wake = (): void => {
    this.stale = true;
    this.emit('wake');
  };

  /** To the number of trials in this later submission, if that is higher. */
  grow({ planned, settings }: SweepRecord): void {
    const { record } = this;
    if (planned <= record.planned) return;
    record.planned = planned;
    record.settings.spec.search.trials = settings.spec.search.trials;
    this.wake();
    this.services.store.sweeps.put(record);
  }

  async perform(signal: AbortSignal): Promise<SweepResult> {
    const { record, trials, stages, library } = this;
    const { store, fleet, prefer, log } = this.services;
    store.append(record.id, {
      type: 'sweep',
      state: 'running',
      objective: record.settings.spec.objective,
      ...trials.standing,
    });
    const hardware = await hardwareOf(fleet, { device: record.device ?? prefer, threads: record.threads }, signal);
    Object.assign(record, hardware);
    const naming = new Naming({ release: release(), ...hardware }, (recipe) => this.nameData(recipe, signal));
    const search = new Search(trials, stages, naming, library);
    await search.recheck();
    let report: SweepReport;
    // More trials may be asked for while the results are being written.
    do {
      await this.train(search, signal);
      library.keepWithinBudget();
      report = await withRoom(() => writeResults(store, record), signal, log);
    } while (!search.done);
    const { best, stepsTrained } = report;
    if (best) return { best, stepsTrained };
    const cause = trials.all.find(({ error }) => error)?.error ?? 'all were cancelled';
    throw new (this.badInput ? InputError : ExplainedError)(`no trial finished: ${cause}`);
  }

  start(node: Node, reason: string): void {
    const { record, library, search } = this;
    const halt = new AbortController();
    const onTrained = (): void => {
      started.training = false;
      this.emit('demand');
    };
    library.claimed.add(node.id);
    search!.markRunning(node.id);
    const context = { ...this.services, sweep: record, owner: record.id, data: this.stages.data, library, onTrained };
    const ended = trainNode(node, reason, { ...context, signal: halt.signal })
      .then((outcome) => {
        if (outcome.state !== 'failed') return;
        search!.failures.set(node.id, outcome.error);
        this.badInput = outcome.badInput;
      })
      .catch((error) => void (this.crash = error))
      .finally(() => {
        this.started.delete(node.id);
        library.release(node.id);
      });
    const started = { node, training: true, halt, ended };
    this.started.set(node.id, started);
    this.wake();
  }

  private async train(search: Search, signal: AbortSignal): Promise<void> {
    this.search = search;
    this.library.on('released', this.wake);
    try {
      while (!search.done) {
        if (!this.stale) await once(this, 'wake', { signal });
        signal.throwIfAborted();
        if (this.crash) throw this.crash;
        this.stale = false;
        if (await search.advance()) this.stale = true;
        await this.save(signal);
        this.haltUnneeded(search);
        this.emit('demand');
        await setImmediate();
      }
    } finally {
      this.search = undefined;
      this.library.off('released', this.wake);
      for (const { halt } of this.started.values()) halt.abort(signal.reason);
      await Promise.all([...this.started.values()].map(({ ended }) => ended));
    }
  }

  private async nameData(recipe: Recipe, signal: AbortSignal): Promise<NamedData> {
    const { store, device, log } = this.services;
    const onProgress = (done: number, total: number): void =>
      store.append(this.record.id, { type: 'run', state: 'preparing', done, total });
    // Extraction can take hours, in which the trials should be there to see and to cancel.
    await this.save(signal);
    const prepare = () => this.stages.data.prepared(recipe, undefined, { device, onProgress, signal });
    return withTestFingerprint(await withRoom(prepare, signal, log));
  }

  private save(signal: AbortSignal): Promise<void> {
    return withRoom(() => this.trials.save(), signal, this.services.log);
  }

  /** Those of trials that were cancelled, or that failed in another repeat. */
  private haltUnneeded(search: Search): void {
    const needed = search.needed();
    for (const [id, { node, halt }] of this.started) {
      if (!needed.has(id) && !this.library.isContinuable(node)) halt.abort(new Halted('cancelled'));
    }
  }
}
