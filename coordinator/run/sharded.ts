import { ExplainedError } from '../../shared/errors.js';
import { startEngine, type Engine } from '../../shared/training/engine.js';
import type { StepPlan, StepReport } from '../../shared/training/plan.js';
import { contributionSizes, modelNames } from '../../shared/training/state.js';
import { allFinite, pick, type Vectors } from '../../shared/training/vectors.js';
import { FIRST_TASK_SECONDS, NotFinite, type Reply } from '../fleet/work.js';
import type { Stepper, StepperContext } from './stepper.js';

/** The coordinator's own engine is gone, and Adam's state with it. The last checkpoint has that state. */
export class UpdateFailed extends ExplainedError {}

function updateFailed(error: Error): never {
  throw new UpdateFailed(`the coordinator's update failed: ${error.message}`);
}

/** The most that one worker computed for. */
const busiest = (replies: Reply[]): number =>
  Math.max(
    ...replies.map(({ worker }) =>
      replies.reduce((sum, other) => sum + (other.worker === worker ? other.seconds : 0), 0),
    ),
  );

/** A run of several shards: workers compute each step's gradients, and the coordinator adds them and updates. */
export class ShardedStepper implements Stepper {
  private readonly engine: Engine;
  private readonly loaded: Promise<void>;
  private weights: Vectors;
  private stepSeconds = FIRST_TASK_SECONDS;

  constructor(
    private readonly context: StepperContext,
    state: Vectors,
  ) {
    this.engine = startEngine(context.device, context.origin.job.threads);
    this.weights = pick(state, modelNames(context.origin.job));
    this.loaded = this.engine.call('hold', state).catch(updateFailed);
    this.loaded.catch(() => {});
  }

  async advance(done: number): Promise<StepReport[]> {
    const {
      origin: { job },
      planner,
    } = this.context;
    const step = done + 1;
    const started = performance.now();
    const plans = planner.shards(step);
    const contributions = plans.map((_, shard) => `shard${shard}`);
    const collected = Promise.all(plans.map((plan, shard) => this.collect(plan, contributions[shard])));
    const [replies] = await Promise.all([collected, this.loaded]);
    const { losses, weights } = await this.engine.call('update', { job, step, contributions }).catch(updateFailed);
    if (!losses.result.every(Number.isFinite) || !Object.values(weights).every(allFinite)) throw new NotFinite(step);
    this.weights = { ...this.weights, ...weights };
    const seconds = (this.stepSeconds = (performance.now() - started) / 1000);
    return [{ step, losses: losses.result, seconds, coordinationSeconds: seconds - busiest(replies) - losses.seconds }];
  }

  async state(): Promise<Vectors> {
    // The same arrays as the workers were sent, so that they are not sent again.
    return { ...(await this.engine.call('readState', this.context.origin.job).catch(updateFailed)), ...this.weights };
  }

  close(): void {
    this.engine.close();
  }

  /** Passes a shard's result to the engine as soon as it is in, while other shards are still running. */
  private async collect(shard: StepPlan, name: string): Promise<Reply> {
    const { origin, fleet, signal } = this.context;
    const assignment = {
      task: { shard },
      vectors: this.weights,
      expectedSeconds: this.stepSeconds,
      sizes: { contribution: Object.values(contributionSizes(origin.job)).reduce((sum, size) => sum + size) },
      step: shard.step,
    };
    const work = { label: `step ${shard.step}`, kind: 'shard' as const, origin, assignment: () => assignment };
    const reply = await fleet.run(work, signal);
    await this.engine.call('hold', { [name]: reply.vectors.contribution }).catch(updateFailed);
    return reply;
  }
}
