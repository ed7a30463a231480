// What the executor does for workers, which train and score, and for a coordinator, which updates a sharded stage.
// Between calls it keeps the compiled programs, and named vectors and features on the device.
import { setImmediate } from 'node:timers/promises';
import { take, vector, type DeviceTensor } from '../compiler/runtime.js';
import { excerptShape, readExcerpt, type Stored } from '../features/windows.js';
import { predictionSize, type QueuedScores, type Scores } from '../models/prediction.js';
import { collectSeldom } from '../process/memory.js';
import { clipFrames, type FeatureSettings } from '../recipe/schema.js';
import { openRuntime } from '../runtime/open.js';
import { selfTest } from '../runtime/self-test.js';
import { TensorCache } from '../runtime/tensor-cache.js';
import { derive, type Derivation } from '../training/averages.js';
import { programOf } from '../training/identity.js';
import { excerptKey, type Excerpt, type StageSpec, type StepPlan } from '../training/plan.js';
import { Programs, type DeviceVectors, type FeatureSource } from '../training/programs.js';
import { ReplicatedStep } from '../training/replicas.js';
import { changingModelNames } from '../training/state.js';
import { ExplainedError } from '../util/errors.js';
import { joinFloats, mapVectors, pick, type Vectors } from '../util/vectors.js';

/** A result is read only once this many more executions are queued behind it, so that the device has work meanwhile. */
const EXECUTIONS_AHEAD = 12;
/** A long call tells its caller this often that it is getting on. */
const PULSE_MILLISECONDS = 250;

type Pulse = (progress: null) => void;

/** What a long call awaits between its parts. It lets this process hear from its parent. */
function pacer(pulse: Pulse): () => Promise<void> {
  let last = performance.now();
  return () => {
    if (performance.now() - last > PULSE_MILLISECONDS) {
      last = performance.now();
      pulse(null);
    }
    return setImmediate();
  };
}

const cacheKey = (excerpt: Excerpt, settings: Stored): string => `${excerptKey(excerpt)}+${excerptShape(settings)}`;

export class DeviceState {
  private readonly programs = new Map<string, Programs>();
  private readonly replicated = new Map<Programs, ReplicatedStep>();
  private readonly features: TensorCache;
  private held: DeviceVectors = {};
  private readonly snapshots = new Map<number, DeviceVectors>();

  /** The further GPUs of a lease of replicas. They hold the same vectors, and only train. */
  private readonly peers: DeviceState[];

  constructor(private readonly runtime = openRuntime()) {
    this.features = new TensorCache(runtime.featureBudgetBytes);
    this.peers = runtime.replicas?.runtimes.slice(1).map((own) => new DeviceState(own)) ?? [];
  }

  /** Begins a task: replaces the vectors of these names, and drops the snapshots of the task before. */
  hold(vectors: Vectors): void {
    for (const peer of this.peers) peer.hold(vectors);
    for (const id of this.snapshots.keys()) this.release(id);
    for (const [name, data] of Object.entries(vectors)) {
      this.held[name]?.dispose();
      this.held[name] = this.runtime.upload(vector(data));
    }
  }

  /** The same, after working out some vectors from those that it holds. */
  derive(vectors: Vectors, derivations: Derivation[]): void {
    const derived = derivations.map((own) => {
      const target = (own.lags ? undefined : vectors[own.toward]) ?? this.held[own.toward].read();
      return [own.name, derive(this.held[own.name].read(), target, own)];
    });
    this.hold({ ...vectors, ...Object.fromEntries(derived) });
  }

  read(names: string[]): Vectors {
    return mapVectors(pick(this.held, names), (tensor) => tensor.read());
  }

  snapshot(spec: StageSpec, id: number, names: string[]): void {
    const programs = this.programsFor(spec);
    this.snapshots.set(
      id,
      mapVectors(pick(this.held, names), (tensor) => programs.copy(tensor)),
    );
  }

  readSnapshot(id: number): Vectors {
    return mapVectors(this.snapshots.get(id)!, (tensor) => tensor.read());
  }

  release(id: number): void {
    for (const tensor of Object.values(this.snapshots.get(id) ?? {})) tensor.dispose();
    this.snapshots.delete(id);
  }

  /** Puts as many of the excerpts on the device as fit. Read as they come, a batch's would take longer than its step. */
  async preload(settings: FeatureSettings, excerpts: Excerpt[], pulse: Pulse, signal: AbortSignal): Promise<void> {
    const room = Math.floor(this.runtime.featureBudgetBytes / (4 * clipFrames(settings) * settings.mels));
    const pace = pacer(pulse);
    for (const excerpt of excerpts.slice(0, room)) {
      if (signal.aborted) return;
      for (const replica of [this, ...this.peers]) replica.withFeatures((load) => load(excerpt, settings));
      await pace();
    }
  }

  /** Whole steps on the held state, each as its shards, until `signal`. Gives each one's losses. */
  async train(spec: StageSpec, plans: StepPlan[][], signal: AbortSignal): Promise<number[][]> {
    const programs = this.programsFor(spec);
    const unread: DeviceTensor[] = [];
    const losses: number[][] = [];
    for (const shards of plans) {
      if (signal.aborted) break;
      unread.push(this.step(programs, spec, shards));
      if (unread.length > EXECUTIONS_AHEAD) losses.push([...take(unread.shift()!)]);
      await setImmediate();
    }
    return [...losses, ...unread.map((tensor) => [...take(tensor)])];
  }

  contribution(spec: StageSpec, plan: StepPlan): Float32Array {
    return take(this.withFeatures((load) => this.programsFor(spec).gradient(spec, this.held, plan, load)));
  }

  /** Updates the held state from the held vectors named `contributions`, and gives the batch's losses. */
  update(spec: StageSpec, step: number, contributions: string[]): number[] {
    const parts = contributions.map((name) => this.held[name]);
    for (const name of contributions) delete this.held[name];
    const { state, losses } = this.programsFor(spec).update(spec, step, this.held, parts);
    this.held = state;
    return [...take(losses)];
  }

  /** Gives nothing if `signal` aborts. */
  async predict(
    { spec, weights, excerpts }: { spec: StageSpec; weights: string; excerpts: Excerpt[] },
    pulse: Pulse,
    signal: AbortSignal,
  ): Promise<Scores | undefined> {
    const [programs, size, pace] = [this.programsFor(spec), predictionSize(spec), pacer(pulse)];
    const unread: QueuedScores[] = [];
    const parts: Scores[] = [];
    for (let start = 0; start < excerpts.length && !signal.aborted; start += size) {
      const batch = excerpts.slice(start, start + size);
      unread.push(this.withFeatures((load) => programs.queuePrediction(spec, this.held[weights], batch, load)));
      if (unread.length > EXECUTIONS_AHEAD) parts.push(unread.shift()!.read());
      await pace();
    }
    parts.push(...unread.map((batch) => batch.read()));
    if (signal.aborted) return undefined;
    return {
      frames: joinFloats(parts.map(({ frames }) => frames)),
      clips: joinFloats(parts.map(({ clips }) => clips)),
    };
  }

  private step(programs: Programs, spec: StageSpec, shards: StepPlan[]): DeviceTensor {
    if (this.peers.length > 0) return this.replicatedStep(programs, spec, shards);
    const { state, losses } = this.withFeatures((load) => programs.inTurn(spec, this.held, shards, load));
    this.held = state;
    return losses;
  }

  private replicatedStep(programs: Programs, spec: StageSpec, shards: StepPlan[]): DeviceTensor {
    if (!this.replicated.has(programs)) this.replicated.set(programs, new ReplicatedStep(this.runtime.replicas!, spec));
    const all = [this, ...this.peers];
    const replicas = all.map((own) => ({ programs: own.programsFor(spec), state: own.held, load: own.load }));
    const stepped = this.replicated.get(programs)!.run(spec, replicas, shards);
    stepped.forEach(({ state, losses }, index) => {
      all[index].held = state;
      all[index].features.trim();
      if (index > 0) losses.dispose();
    });
    return stepped[0].losses;
  }

  private programsFor(spec: StageSpec): Programs {
    const key = programOf(spec);
    if (spec.program && spec.program !== key) {
      throw new ExplainedError(`its model ${spec.recipe.model.type} is not the same as the coordinator's`);
    }
    if (!this.programs.has(key)) this.programs.set(key, new Programs(this.runtime, spec));
    return this.programs.get(key)!;
  }

  private readonly load: FeatureSource = (excerpt, settings) =>
    this.features.get(cacheKey(excerpt, settings), () => this.runtime.upload(readExcerpt(settings, excerpt)));

  /** Features stay on the device while they fit, and are read again when they do not. */
  private withFeatures<Result>(use: (load: FeatureSource) => Result): Result {
    const result = use(this.load);
    this.features.trim();
    return result;
  }
}

collectSeldom();

let opened: DeviceState | undefined;
/** Within a call, so that a device that fails to open is reported as that call's error. */
const device = (): DeviceState => (opened ??= new DeviceState());

function timed<Result>(compute: () => Result): { result: Result; seconds: number } {
  const started = performance.now();
  return { result: compute(), seconds: (performance.now() - started) / 1000 };
}

export const trainingMethods = {
  selfTest: () => selfTest(openRuntime()),
  hold: (vectors: Vectors) => device().hold(vectors),
  derive: ({ vectors, derivations }: { vectors: Vectors; derivations: Derivation[] }) =>
    device().derive(vectors, derivations),
  read: (names: string[]) => device().read(names),
  snapshot: ({ spec, id, names }: { spec: StageSpec; id: number; names: string[] }) =>
    device().snapshot(spec, id, names),
  readSnapshot: (id: number) => device().readSnapshot(id),
  releaseSnapshot: (id: number) => device().release(id),
  preload: (
    { settings, excerpts }: { settings: FeatureSettings; excerpts: Excerpt[] },
    pulse: Pulse,
    signal: AbortSignal,
  ) => device().preload(settings, excerpts, pulse, signal),
  train: ({ spec, plans }: { spec: StageSpec; plans: StepPlan[][] }, _: Pulse, signal: AbortSignal) =>
    device().train(spec, plans, signal),
  contribution: ({ spec, plan }: { spec: StageSpec; plan: StepPlan }) => timed(() => device().contribution(spec, plan)),
  update: ({ spec, step, contributions }: { spec: StageSpec; step: number; contributions: string[] }) => ({
    losses: timed(() => device().update(spec, step, contributions)),
    weights: device().read(changingModelNames(spec)),
  }),
  predict: (...call: Parameters<DeviceState['predict']>) => device().predict(...call),
};
