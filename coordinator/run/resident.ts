import type { StepReport } from '../../shared/training/plan.js';
import { changingNames } from '../../shared/training/state.js';
import { mapVectors, pick, type Vectors } from '../../shared/training/vectors.js';
import { FIRST_TASK_SECONDS, type Assignment } from '../fleet/work.js';
import { LeaseLength } from './lease-length.js';
import type { Stepper, StepperContext } from './stepper.js';

const MAX_LEASE_STEPS = 2000;
/** The first step compiles, so it takes a second one to tell the pace. */
const FIRST_LEASE_STEPS = 2;

/** A run of one shard: a worker does many steps by itself, and hands the state back at the lease's end. */
export class ResidentStepper implements Stepper {
  private readonly length = new LeaseLength();
  private stepSeconds?: number;

  constructor(
    private readonly context: StepperContext,
    private current: Vectors,
  ) {}

  async advance(done: number, limit: number): Promise<StepReport[]> {
    const { origin, fleet, signal, onSteps } = this.context;
    const started = performance.now();
    const assignment = (cold: boolean): Assignment => this.lease(done, limit, cold);
    const onLost = (seconds: number): void => this.length.lost(seconds);
    const work = { label: `step ${done + 1}`, kind: 'lease' as const, origin, assignment, onSteps, onLost };
    const { vectors, steps, warmSeconds } = await fleet.run(work, signal);
    this.current = { ...this.current, ...vectors };
    const computing = steps.reduce((sum, { seconds }) => sum + seconds, 0);
    if (warmSeconds) this.length.kept(warmSeconds, warmSeconds - computing);
    if (warmSeconds || steps.length > 1) this.stepSeconds = steps.at(-1)!.seconds;
    const overhead = (performance.now() - started) / 1000 - computing;
    return steps.map((report) => ({ ...report, seconds: report.seconds + overhead / steps.length }));
  }

  async state(): Promise<Vectors> {
    return this.current;
  }

  close(): void {}

  private lease(done: number, limit: number, cold: boolean): Assignment {
    const { stepSeconds, current } = this;
    const wanted = stepSeconds ? this.length.steps(stepSeconds) : FIRST_LEASE_STEPS;
    const length = Math.min(wanted, limit - done, cold ? FIRST_LEASE_STEPS : MAX_LEASE_STEPS);
    const steps = Array.from({ length }, (_, index) => this.context.planner.shards(done + 1 + index)[0]);
    return {
      task: { lease: { steps } },
      vectors: current,
      expectedSeconds: stepSeconds ? length * stepSeconds : FIRST_TASK_SECONDS,
      sizes: mapVectors(pick(current, changingNames(this.context.origin.job)), (vector) => vector.length),
      step: done + length,
    };
  }
}
