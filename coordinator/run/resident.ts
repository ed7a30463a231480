import type { StepReport } from '../../shared/training/plan.js';
import { changingNames } from '../../shared/training/state.js';
import { mapVectors, pick, type Vectors } from '../../shared/training/vectors.js';
import { FIRST_TASK_SECONDS, type Assignment } from '../fleet/work.js';
import type { Stepper, StepperContext } from './stepper.js';

/** The most work that a lost worker takes with it. */
const LEASE_SECONDS = 10;
const MAX_LEASE_STEPS = 2000;
/** The first step compiles, so it takes a second one to tell the pace. */
const FIRST_LEASE_STEPS = 2;

/** A run of one shard: a worker does many steps by itself, and hands the state back at the lease's end. */
export class ResidentStepper implements Stepper {
  private leaseSeconds = LEASE_SECONDS;
  /** The last lease's, which an epoch's end may have cut short. */
  private plannedSeconds = LEASE_SECONDS;
  private stepSeconds?: number;

  constructor(
    private readonly context: StepperContext,
    private current: Vectors,
  ) {}

  async advance(done: number, limit: number): Promise<StepReport[]> {
    const { origin, fleet, signal, onSteps } = this.context;
    const started = performance.now();
    const assignment = (cold: boolean): Assignment => this.lease(done, limit, cold);
    const onLost = (): void => void (this.leaseSeconds = Math.min(this.leaseSeconds, this.plannedSeconds) / 2);
    const work = { label: `step ${done + 1}`, kind: 'lease' as const, origin, assignment, onSteps, onLost };
    const { vectors, steps } = await fleet.run(work, signal);
    this.current = { ...this.current, ...vectors };
    this.stepSeconds = steps.at(-1)!.seconds;
    this.leaseSeconds = Math.min(LEASE_SECONDS, 1.25 * Math.max(this.leaseSeconds, this.stepSeconds));
    const overhead = (performance.now() - started) / 1000 - steps.reduce((sum, { seconds }) => sum + seconds, 0);
    return steps.map((report) => ({ ...report, seconds: report.seconds + overhead / steps.length }));
  }

  async state(): Promise<Vectors> {
    return this.current;
  }

  close(): void {}

  private lease(done: number, limit: number, cold: boolean): Assignment {
    const { stepSeconds, current } = this;
    const wanted = stepSeconds && !cold ? Math.ceil(this.leaseSeconds / stepSeconds) : FIRST_LEASE_STEPS;
    const length = Math.max(1, Math.min(wanted, limit - done, MAX_LEASE_STEPS));
    const steps = Array.from({ length }, (_, index) => this.context.planner.shards(done + 1 + index)[0]);
    if (stepSeconds && !cold) this.plannedSeconds = length * stepSeconds;
    return {
      task: { lease: { steps } },
      vectors: current,
      expectedSeconds: stepSeconds ? length * stepSeconds : FIRST_TASK_SECONDS,
      sizes: mapVectors(pick(current, changingNames(this.context.origin.job)), (vector) => vector.length),
      step: done + length,
    };
  }
}
