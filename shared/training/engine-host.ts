// An engine process's state between calls: compiled programs, and the vectors that stay on the device.
import { setImmediate } from 'node:timers/promises';
import { openRuntime } from '../engine/open.js';
import { take, vector, type DeviceTensor } from '../engine/runtime.js';
import { TensorCache } from '../engine/tensor-cache.js';
import { ExplainedError } from '../errors.js';
import { readExcerpt } from '../features/source.js';
import { clipFrames } from '../recipe/schema.js';
import { programOf } from './identity.js';
import { excerptKey, type Excerpt, type Job, type StepPlan, type StepReport } from './plan.js';
import { Programs, type DeviceVectors, type FeatureSource, type Scores } from './programs.js';
import { mapVectors, pick, type Vectors } from './vectors.js';

/** Losses are read this seldom, so that the host runs ahead of a fast device. */
const REPORT_MILLISECONDS = 250;

export class EngineHost {
  private readonly runtime = openRuntime();
  private readonly programs = new Map<string, Programs>();
  private readonly features = new TensorCache(this.runtime.featureBudgetBytes);
  private held: DeviceVectors = {};

  /** Replaces the vectors of these names. */
  hold(vectors: Vectors): void {
    for (const [name, data] of Object.entries(vectors)) {
      this.held[name]?.dispose();
      this.held[name] = this.runtime.upload(vector(data));
    }
  }

  contribution(job: Job, plan: StepPlan): Float32Array {
    return take(this.gradient(job, plan));
  }

  /** Updates the held state from the held vectors named `contributions`, and gives the batch's losses. */
  update(job: Job, step: number, contributions: string[]): number[] {
    const parts = contributions.map((name) => this.held[name]);
    for (const name of contributions) delete this.held[name];
    return [...take(this.advance(job, step, parts))];
  }

  /** Whole steps on the held state. Stops early at a loss that is not finite, or when told to. */
  async lease(
    job: Job,
    plans: StepPlan[],
    onSteps: (steps: StepReport[]) => void,
    signal?: AbortSignal,
  ): Promise<StepReport[]> {
    const reports: StepReport[] = [];
    const unread: DeviceTensor[] = [];
    let lastRead = performance.now();
    for (const plan of plans) {
      unread.push(this.advance(job, plan.step, [this.gradient(job, plan)]));
      if (plan !== plans.at(-1) && performance.now() - lastRead < REPORT_MILLISECONDS) continue;
      const values = unread.splice(0).map((losses) => [...take(losses)]);
      const seconds = (performance.now() - lastRead) / 1000 / values.length;
      lastRead = performance.now();
      const steps = values.map((losses, index) => ({ step: plans[reports.length + index].step, losses, seconds }));
      reports.push(...steps);
      if (!values.flat().every(Number.isFinite)) break;
      onSteps(steps);
      // Lets the report out, and lets this process hear from its parent.
      await setImmediate();
      if (signal?.aborted) break;
    }
    return reports;
  }

  predict(job: Job, weights: string, excerpts: Excerpt[]): Scores {
    return this.withFeatures((load) => this.programsFor(job).predict(job, this.held[weights], excerpts, load));
  }

  read(names: string[]): Vectors {
    return mapVectors(pick(this.held, names), (tensor) => tensor.read());
  }

  private gradient(job: Job, plan: StepPlan): DeviceTensor {
    return this.withFeatures((load) => this.programsFor(job).gradient(job, this.held, plan, load));
  }

  private advance(job: Job, step: number, contributions: DeviceTensor[]): DeviceTensor {
    const { state, losses } = this.programsFor(job).update(job, step, this.held, contributions);
    this.held = state;
    return losses;
  }

  private programsFor(job: Job): Programs {
    const key = programOf(job);
    if (job.program && job.program !== key) {
      throw new ExplainedError(`its model ${job.recipe.model.type} is not the same as the coordinator's`);
    }
    if (!this.programs.has(key)) this.programs.set(key, new Programs(this.runtime, job));
    return this.programs.get(key)!;
  }

  /** Features stay on the device while they fit, and are read again when they do not. */
  private withFeatures<Result>(use: (load: FeatureSource) => Result): Result {
    const result = use((excerpt, settings) =>
      this.features.get(`${excerptKey(excerpt)}+${clipFrames(settings)}x${settings.mels}`, () =>
        this.runtime.upload(readExcerpt(settings, excerpt)),
      ),
    );
    this.features.trim();
    return result;
  }
}
