import type { Result__Output as Result } from '../../proto/generated/sedfleet/v1/Result.js';
import type { Task } from '../../proto/generated/sedfleet/v1/Task.js';
import { floatsOf } from '../../shared/bytes.js';
import { ExplainedError } from '../../shared/errors.js';
import type { Job, StepReport } from '../../shared/training/plan.js';
import { allFinite, mapVectors, type Vectors } from '../../shared/training/vectors.js';
import type { WorkKind } from '../scheduler/state.js';

/** Enough for a worker to compile. */
export const FIRST_TASK_SECONDS = 15;

/** The stage that a piece of work is part of. */
export interface Origin {
  job: Job;
  /** The id of the run or sweep, which has a share of the pool. */
  owner: string;
  /** The stage's name in `status`, which no other stage has. */
  stage: string;
  /** Equal for stages that read the same features. */
  features: string;
}

export interface Work {
  /** For messages, such as "step 12". */
  label: string;
  kind: WorkKind;
  origin: Origin;
  /** Called for each attempt, so that a second one can be smaller, and one on a `cold` engine brief. */
  assignment(cold: boolean): Assignment;
  onSteps?(steps: StepReport[]): void;
  /** An attempt has come to nothing after this long. */
  onLost?(seconds: number): void;
}

export interface Assignment {
  task: Pick<Task, 'shard' | 'lease' | 'prediction'>;
  vectors: Vectors;
  expectedSeconds: number;
  /** The length of each vector in a good reply. */
  sizes: Record<string, number>;
  /** The step to blame for numbers that are not finite. */
  step: number;
}

export interface Reply {
  vectors: Vectors;
  steps: StepReport[];
  /** A shard's computing time, and what stands for the worker that spent it. */
  seconds: number;
  worker?: object;
  /** From handing it out to this reply, unless its engine had to compile. */
  warmSeconds?: number;
}

export class NotFinite extends ExplainedError {
  constructor(step: number) {
    super(`step ${step} gave a loss or weights that are not finite; a lower learningRate may help`);
  }
}

export function checkReply({ task, sizes, step }: Assignment, { failure, vectors, steps, seconds }: Result): Reply {
  if (failure) throw new Error(failure);
  const diverged = steps.find(({ losses }) => !losses.every(Number.isFinite));
  if (diverged) throw new NotFinite(diverged.step);
  // A lease may come back short.
  const planned = (task.lease?.steps ?? []).slice(0, Math.max(1, steps.length));
  const [expected, done] = [planned, steps].map((list) => list.map(({ step }) => step).join());
  if (done !== expected) throw new Error('the reply covers other steps than the task');
  const checked = mapVectors(sizes, (size, name) => {
    const length = vectors[name]?.length ?? 0;
    if (length !== 4 * size) throw new Error(`the reply's ${name} has ${length} bytes instead of ${4 * size}`);
    return floatsOf(vectors[name]);
  });
  if (!Object.values(checked).every(allFinite)) throw new NotFinite(step);
  return { vectors: checked, steps, seconds };
}
