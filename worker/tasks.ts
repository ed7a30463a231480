import type { Task__Output as Task } from '../proto/generated/sedfleet/v1/Task.js';
import { floatsOf } from '../shared/bytes.js';
import type { Device } from '../shared/engine/devices.js';
import { startEngine, type Engine } from '../shared/training/engine.js';
import { excerptsOf, type Excerpt, type Job, type StepPlan, type StepReport } from '../shared/training/plan.js';
import { mapVectors, type Vectors } from '../shared/training/vectors.js';

/** An engine keeps what it has compiled, so a worker that lives for weeks must start afresh now and then. */
const MODELS_PER_ENGINE = 8;
/** An engine that goes on for this long after it was told to stop is stuck. The slowest compilation is quicker. */
const STUCK_MILLISECONDS = 120_000;

export interface Outcome {
  vectors: Vectors;
  steps?: StepReport[];
  seconds?: number;
}

export interface TaskHooks {
  gather(excerpts: Excerpt[]): Promise<void>;
  onSteps(steps: StepReport[]): void;
  /** Ends a lease early. */
  signal: AbortSignal;
}

/** One slot of a device. It does tasks in turn on an engine process, which it replaces after any failure. */
export class TaskRunner {
  /** The coordinator's names for what the engine has compiled. */
  readonly programs = new Set<string>();
  private readonly models = new Set<string | undefined>();
  private engine?: Engine;
  private last: Promise<unknown> = Promise.resolve();
  private closed = false;

  constructor(
    private readonly device: Device,
    private threads: number,
  ) {}

  start(): Engine {
    if (this.closed) throw new Error('the worker has stopped');
    return (this.engine ??= startEngine(this.device, this.threads));
  }

  /** Waits for the task before, which may be one from a connection that has since been lost. */
  run(task: Task, hooks: TaskHooks): Promise<Outcome> {
    const outcome = this.last.then(() => this.guard(task, hooks));
    this.last = outcome.catch(() => {});
    return outcome;
  }

  /** Gives the engine's memory back. The next task starts another. */
  reset(): void {
    this.engine?.close();
    this.engine = undefined;
    this.programs.clear();
    this.models.clear();
  }

  close(): void {
    this.closed = true;
    this.reset();
  }

  private async guard(task: Task, hooks: TaskHooks): Promise<Outcome> {
    const job: Job = JSON.parse(task.job);
    const crowded = !this.models.has(job.program) && this.models.size >= MODELS_PER_ENGINE;
    if (crowded || (job.threads !== this.threads && this.device.kind === 'cpu')) this.reset();
    this.threads = job.threads;
    this.models.add(job.program);
    const engine = this.start();
    let stuck: NodeJS.Timeout | undefined;
    const watch = (): void => void (stuck = setTimeout(() => engine.close(), STUCK_MILLISECONDS).unref());
    hooks.signal.addEventListener('abort', watch);
    try {
      const outcome = await this.perform(engine, job, task, hooks);
      this.programs.add(task.program);
      return outcome;
    } catch (error) {
      if (engine.troubled) this.reset();
      throw error;
    } finally {
      hooks.signal.removeEventListener('abort', watch);
      clearTimeout(stuck);
    }
  }

  private async perform(
    engine: Engine,
    job: Job,
    task: Task,
    { gather, onSteps, signal }: TaskHooks,
  ): Promise<Outcome> {
    const plans = (task.lease?.steps ?? (task.shard ? [task.shard] : [])) as StepPlan[];
    const vectors = mapVectors(task.vectors, floatsOf);
    await Promise.all([
      gather(task.prediction?.excerpts ?? plans.flatMap(excerptsOf)),
      Object.keys(vectors).length > 0 && engine.call('hold', vectors),
    ]);
    signal.throwIfAborted();
    if (task.prediction) return { vectors: { ...(await engine.call('predict', { job, ...task.prediction })) } };
    if (task.shard) {
      const { result: contribution, seconds } = await engine.call('contribution', { job, plan: plans[0] });
      return { vectors: { contribution }, seconds };
    }
    const steps = await engine.call('lease', { job, plans }, onSteps, signal);
    return { steps, vectors: await engine.call('readState', job) };
  }
}
