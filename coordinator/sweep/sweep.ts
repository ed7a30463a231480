// One sweep while it goes: it keeps its trials moving, and trains the stages that the scheduler lets it start.
import { EventEmitter, once } from 'node:events';
import { setImmediate } from 'node:timers/promises';
import { ExplainedError, InputError } from '../../shared/errors.js';
import { sha256 } from '../../shared/hash.js';
import type { Recipe } from '../../shared/recipe/schema.js';
import { release } from '../../shared/release.js';
import { withRoom } from '../../shared/storage/room.js';
import { Halted } from '../conductor.js';
import type { EventBody, SweepResult } from '../events/types.js';
import { hardwareOf } from '../fleet/hardware.js';
import type { Claimant } from '../scheduler/admit.js';
import type { Services } from '../services.js';
import type { SweepRecord, Trial } from '../store/records.js';
import type { Library } from './library.js';
import { Naming, type NamedData, type Node } from './nodes.js';
import { readyNodes } from './ready.js';
import { writeResults } from './results.js';
import { trainNode } from './train-node.js';
import type { TrialStages } from './trial-stages.js';
import { Trials } from './trials.js';

/** The longest that working out trials keeps the coordinator from its workers. */
const SLICE_MILLISECONDS = 50;

interface Started {
  node: Node;
  training: boolean;
  halt: AbortController;
  ended: Promise<void>;
}

/** `demand` says that what it could start, or what it holds, has changed. */
export class Sweep extends EventEmitter<{ demand: []; wake: [] }> {
  trials?: Trials;
  private readonly started = new Map<string, Started>();
  private readonly told = new Map<Trial, Trial['state']>();
  private stale = true;
  private over = false;
  private badInput = false;
  private crash?: unknown;

  constructor(
    readonly record: SweepRecord,
    private readonly stages: TrialStages,
    private readonly services: Services,
    private readonly library: Library,
  ) {
    super();
  }

  get claim(): Claimant<Node> {
    const started = [...this.started.values()];
    return {
      started: started.length,
      training: started.reduce((sum, { node, training }) => sum + (training ? node.shards : 0), 0),
      ready: this.trials && !this.over ? readyNodes([...this.trials.wanted()], this.library, this.trials.failures) : [],
    };
  }

  wake = (): void => {
    this.stale = true;
    this.emit('wake');
  };

  async perform(signal: AbortSignal): Promise<SweepResult> {
    const { record, stages, library } = this;
    const { store, fleet, prefer, log } = this.services;
    const { spec } = record.settings;
    store.append(record.id, { type: 'sweep', state: 'running', trials: record.planned, objective: spec.objective });
    const hardware = await hardwareOf(fleet, { device: record.device ?? prefer, threads: record.threads }, signal);
    Object.assign(record, hardware);
    const naming = new Naming({ release: release(), ...hardware }, (recipe) => this.nameData(recipe, signal));
    const trials = (this.trials = new Trials(store.trials(record.id), stages, naming, library));
    for (const trial of trials.all) this.told.set(trial, trial.state);
    library.on('released', this.wake);
    try {
      while (!trials.done) {
        if (!this.stale) await once(this, 'wake', { signal });
        signal.throwIfAborted();
        if (this.crash) throw this.crash;
        this.stale = false;
        if (await trials.advance(performance.now() + SLICE_MILLISECONDS)) this.stale = true;
        await withRoom(() => this.save(trials), signal, log);
        this.haltUnwanted(trials);
        this.emit('demand');
        await setImmediate();
      }
    } finally {
      this.over = true;
      library.off('released', this.wake);
      for (const { halt } of this.started.values()) halt.abort(signal.reason);
      await Promise.all([...this.started.values()].map(({ ended }) => ended));
    }
    library.keepWithinBudget();
    const { best, stepsTrained } = await withRoom(() => writeResults(store, record), signal, log);
    if (best) return { best, stepsTrained };
    const cause = trials.all.find(({ error }) => error)?.error ?? 'all were cancelled';
    throw new (this.badInput ? InputError : ExplainedError)(`no trial finished: ${cause}`);
  }

  start(node: Node, reason: string): void {
    const { record, library, trials } = this;
    const halt = new AbortController();
    const onTrained = (): void => {
      started.training = false;
      this.emit('demand');
    };
    library.claimed.add(node.id);
    trials!.markRunning(node.id);
    const context = { ...this.services, sweep: record, owner: record.id, data: this.stages.data, library, onTrained };
    const ended = trainNode(node, reason, { ...context, signal: halt.signal })
      .then((outcome) => {
        if (outcome.state !== 'failed') return;
        trials!.failures.set(node.id, outcome.error);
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

  private async nameData(recipe: Recipe, signal: AbortSignal): Promise<NamedData> {
    const { store, device, log } = this.services;
    const onProgress = (done: number, total: number): void =>
      store.append(this.record.id, { type: 'run', state: 'preparing', done, total });
    const prepare = () => this.stages.data.prepared(recipe, undefined, { device, onProgress, signal });
    const data = await withRoom(prepare, signal, log);
    const { clips, events, durations } = data.test;
    const audio = clips.map(({ name, path }) => [name, data.features.get(path)!.audio]);
    const scored = [audio, [...events], [...durations], [...data.tuning.durations]];
    return { ...data, testFingerprint: sha256(JSON.stringify(scored)) };
  }

  private save(trials: Trials): void {
    const { record, library, told } = this;
    const { store } = this.services;
    const changed = [...trials.changed];
    if (changed.length === 0) return;
    const events = changed
      .filter((trial) => trial.state !== (told.get(trial) ?? 'queued'))
      .map(({ number, state, params, metrics, error }): EventBody => ({
        type: 'trial',
        trial: number,
        state,
        params,
        metrics,
        error,
      }));
    for (const trial of changed) {
      if (isBetter(trial, trials.all[(record.best ?? 0) - 1])) record.best = trial.number;
    }
    const write = (): void => {
      store.sweeps.put(record);
      for (const trial of changed) store.putTrial(record.id, trial);
      for (const id of new Set(changed.flatMap(({ stages }) => stages.flat()))) store.stages.put(library.byId(id));
    };
    store.commit(record.id, write, events);
    for (const trial of changed) told.set(trial, trial.state);
    trials.changed.clear();
  }

  /** Those of trials that were cancelled, or that failed in another repeat. */
  private haltUnwanted(trials: Trials): void {
    const wanted = new Set([...trials.wanted()].flatMap((node) => [node, ...node.earlier].map(({ id }) => id)));
    for (const [id, { halt }] of this.started) {
      if (!wanted.has(id) && !this.library.byId(id).metrics) halt.abort(new Halted('cancelled'));
    }
  }
}

/** The earlier of two equal trials is the best, whichever ended first. */
function isBetter(trial: Trial, best?: Trial): boolean {
  if (trial.state !== 'finished') return false;
  return !best || (trial.metrics!.objective - best.metrics!.objective || best.number - trial.number) > 0;
}
