// An engine process's state between calls: compiled programs, and the vectors that stay on the device.
import { setImmediate } from 'node:timers/promises';
import { openRuntime } from '../engine/open.js';
import { take, vector, type DeviceTensor } from '../engine/runtime.js';
import { readExcerpt } from '../features/source.js';
import type { Excerpt, Job, StepPlan, StepReport } from './plan.js';
import { Programs, type FeatureSource, type Scores } from './programs.js';
import { mapVectors, type Vectors } from './vectors.js';
import { stateOf, weightsOf, type HostState, type State, type Weights } from './state.js';

/** Losses are read this seldom, so that the host runs ahead of a fast device. */
const REPORT_MILLISECONDS = 250;

export class EngineHost {
  private readonly runtime = openRuntime();
  private readonly programs = new Map<string, Programs>();
  private held: Record<string, DeviceTensor> = {};

  /** Replaces the vectors of these names. */
  hold(vectors: Vectors): void {
    for (const [name, data] of Object.entries(vectors)) {
      this.held[name]?.dispose();
      this.held[name] = this.runtime.upload(vector(data));
    }
  }

  contribution(job: Job, plan: StepPlan): Float32Array {
    return take(this.programsFor(job).gradient(job, this.state, plan, this.featuresFor(job)));
  }

  /** Updates the held state from the held vectors named `contributions`, and gives the batch's losses. */
  update(job: Job, step: number, contributions: string[]): number[] {
    const parts = contributions.map((name) => this.held[name]);
    for (const name of contributions) delete this.held[name];
    return [...take(this.advance(job, step, parts))];
  }

  /** Whole steps on the held state. Stops early at a loss that is not finite. */
  async lease(job: Job, plans: StepPlan[], onSteps: (steps: StepReport[]) => void): Promise<StepReport[]> {
    const reports: StepReport[] = [];
    const unread: DeviceTensor[] = [];
    let lastRead = performance.now();
    for (const plan of plans) {
      const contribution = this.programsFor(job).gradient(job, this.state, plan, this.featuresFor(job));
      unread.push(this.advance(job, plan.step, [contribution]));
      if (plan !== plans.at(-1) && performance.now() - lastRead < REPORT_MILLISECONDS) continue;
      const values = unread.splice(0).map((losses) => [...take(losses)]);
      const seconds = (performance.now() - lastRead) / 1000 / values.length;
      lastRead = performance.now();
      const steps = values.map((losses, index) => ({ step: plans[reports.length + index].step, losses, seconds }));
      reports.push(...steps);
      if (!values.flat().every(Number.isFinite)) break;
      onSteps(steps);
      // Lets the report out, and lets this process notice that its parent has gone.
      await setImmediate();
    }
    return reports;
  }

  predict(job: Job, weights: string, excerpts: Excerpt[]): Scores {
    return this.programsFor(job).predict(this.held[weights], excerpts, this.featuresFor(job));
  }

  readWeights(): Weights<Float32Array> {
    return mapVectors(weightsOf(this.state), (tensor) => tensor.read());
  }

  readState(): HostState {
    return mapVectors(this.state, (tensor) => tensor.read());
  }

  private get state(): State<DeviceTensor> {
    return stateOf(this.held);
  }

  private advance(job: Job, step: number, contributions: DeviceTensor[]): DeviceTensor {
    const { state, losses } = this.programsFor(job).update(job, step, this.state, contributions);
    this.held = { ...this.held, ...state };
    return losses;
  }

  private programsFor(job: Job): Programs {
    const key = Programs.key(job);
    if (!this.programs.has(key)) this.programs.set(key, new Programs(this.runtime, job.recipe, job.classCount));
    return this.programs.get(key)!;
  }

  private featuresFor({ recipe }: Job): FeatureSource {
    return (excerpt) => readExcerpt(recipe.features, excerpt);
  }
}
