import type { Task__Output as Task } from '../proto/generated/sedfleet/v1/Task.js';
import { floatsOf } from '../shared/bytes.js';
import type { Device } from '../shared/engine/devices.js';
import { hasFeatures, writeFeatures } from '../shared/features/files.js';
import { startEngine, type Engine } from '../shared/training/engine.js';
import { excerptsOf, type Excerpt, type Job, type StepPlan, type StepReport } from '../shared/training/plan.js';
import { mapVectors, type Vectors } from '../shared/training/vectors.js';

const PARALLEL_FETCHES = 8;
/** An engine keeps each job's compiled programs, so a worker that lives for weeks must start afresh now and then. */
const JOBS_PER_ENGINE = 8;

export interface Outcome {
  vectors: Vectors;
  steps?: StepReport[];
}

/** Does tasks on an engine process, which it replaces after any failure. */
export class TaskRunner {
  private engine: Engine;
  private readonly jobs = new Set<string>();
  private closed = false;

  constructor(
    private readonly device: Device,
    private threads: number,
    private readonly fetchFeatures: (hash: string) => Promise<Uint8Array>,
  ) {
    this.engine = startEngine(this.device, threads);
  }

  async run(task: Task, onSteps: (steps: StepReport[]) => void): Promise<Outcome> {
    const job: Job = JSON.parse(task.job);
    const crowded = !this.jobs.has(task.job) && this.jobs.size >= JOBS_PER_ENGINE;
    if (crowded || job.threads !== this.threads) this.restart(job.threads);
    this.jobs.add(task.job);
    const plans = (task.lease?.steps ?? (task.shard ? [task.shard] : [])) as StepPlan[];
    const excerpts = task.prediction?.excerpts ?? plans.flatMap(excerptsOf);
    try {
      const { engine } = this;
      await Promise.all([this.gather(excerpts), engine.call('hold', mapVectors(task.vectors, floatsOf))]);
      if (task.prediction) return { vectors: { ...(await engine.call('predict', { job, ...task.prediction })) } };
      if (task.shard) return { vectors: { contribution: await engine.call('contribution', { job, plan: plans[0] }) } };
      const steps = await engine.call('lease', { job, plans }, onSteps);
      return { steps, vectors: await engine.call('readState', job) };
    } catch (error) {
      if (!this.closed) this.restart(this.threads);
      throw error;
    }
  }

  close(): void {
    this.closed = true;
    this.engine.close();
  }

  private restart(threads: number): void {
    this.jobs.clear();
    this.engine.close();
    this.engine = startEngine(this.device, (this.threads = threads));
  }

  private async gather(excerpts: Excerpt[]): Promise<void> {
    const missing = [...new Set(excerpts.map(({ features }) => features))].filter((hash) => !hasFeatures(hash));
    const fetchAll = async (): Promise<void> => {
      for (let hash = missing.pop(); hash; hash = missing.pop()) {
        const received = await writeFeatures(await this.fetchFeatures(hash));
        if (received !== hash) throw new Error(`the features ${hash} arrived damaged`);
      }
    };
    await Promise.all(Array.from({ length: PARALLEL_FETCHES }, fetchAll));
  }
}
