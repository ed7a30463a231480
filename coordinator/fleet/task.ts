// What a stage asks of the fleet, and how it hears back.
import type { Receipt } from '../../proto/generated/sedfleet/v1/Receipt.js';
import type { Report__Output as Report } from '../../proto/generated/sedfleet/v1/Report.js';
import type { Task as TaskMessage } from '../../proto/generated/sedfleet/v1/Task.js';
import type { Derivation } from '../../shared/training/averages.js';
import type { StageSpec } from '../../shared/training/plan.js';
import type { Blobs } from '../../shared/rpc/blobs.js';
import { ExplainedError, NotFinite } from '../../shared/util/errors.js';
import { allFinite, floatsOf, mapVectors, type Vectors } from '../../shared/util/vectors.js';
import type { Pool, TaskKind } from './scheduler/state.js';

export type { Report };

/** Enough for a worker to compile. */
export const FIRST_TASK_SECONDS = 15;
/** A task fails for good once it has failed this often. */
export const MAX_FAILURES = 3;

/** A worker has asked for features that the coordinator no longer has intact. */
export class FeaturesLost extends ExplainedError {}

/** A lease of replicas has ended badly. Its stage can go on in another way. */
export class ReplicasFailed extends ExplainedError {}

/** The stage that a task is part of. */
export interface StageRef {
  spec: StageSpec;
  /** The id of the job, which has a share of the pool. */
  owner: string;
  /** The stage's name in `status`, which no other stage has. */
  stage: string;
  /** Equal for stages that read the same features. */
  features: string;
  pool?: Pool;
  /** Hears of the class of each worker whose steps may be kept, before they are. */
  onTraining?(hardwareClass: string): void;
}

/** A lane is not sent again what it holds, which is told by the arrays' identity. */
export type Inputs = Record<string, Float32Array | Uint8Array>;

export interface Assignment {
  message: Pick<TaskMessage, TaskKind>;
  inputs: Inputs;
  /** Nor is it sent what it can derive, if it holds `from`. */
  derivable?: { from: Inputs; derivations: Derivation[] };
}

export interface Acceptance<Result> {
  /** Ends the task. */
  result?: Result;
  /** No other attempt has got this far, so the others are called off. */
  ahead?: boolean;
  /** The steps that can no longer be lost. */
  keptSteps?: number;
  /** What the lane holds now, unless the attempt fails. */
  holds?: Inputs;
}

export interface Task<Result> {
  /** For messages, such as "step 12". */
  readonly label: string;
  readonly kind: TaskKind;
  readonly ref: StageRef;
  /** The longest that a worker usually computes between two reports. */
  readonly expectedSeconds: number;
  /** The GPUs that a lease of replicas takes. */
  readonly replicas?: number;
  /** Ends a lease with its newest state, and with no result. */
  readonly recall?: AbortSignal;
  /** Called for each attempt, so that a lease starts from its newest state. */
  assignment(): Assignment;
  /** Throws if the report is not sound. `worker` is the same for all of one worker's reports. */
  accept(report: Report, blobs: Blobs, worker: object): Acceptance<Result>;
  receipt?(): Promise<Receipt>;
  /** An attempt's work of this long has been kept, or has come to nothing. */
  onKept?(seconds: number, report: Report): void;
  onLost?(seconds: number): void;
}

/** The vectors of these lengths. `step` is blamed for numbers that are not finite. */
export function checkedVectors(blobs: Blobs, lengths: Record<string, number>, step: number): Vectors {
  const vectors = mapVectors(lengths, (length, name) => {
    const bytes = blobs[name]?.length ?? 0;
    if (bytes !== 4 * length) throw new Error(`the report's ${name} has ${bytes} bytes instead of ${4 * length}`);
    return floatsOf(blobs[name]);
  });
  if (!Object.values(vectors).every(allFinite)) throw new NotFinite(step);
  return vectors;
}

/** A task with one answer, which comes with its end. */
export function request<Result>(
  task: Pick<Task<Result>, 'label' | 'kind' | 'ref' | 'expectedSeconds'> & Assignment,
  read: (...answer: Parameters<Task<Result>['accept']>) => Result,
): Task<Result> {
  const keptSteps = task.kind === 'shard' ? 1 / task.ref.spec.recipe.shards : 0;
  return {
    ...task,
    assignment: () => task,
    accept: (report, ...rest) => (report.end ? { result: read(report, ...rest), keptSteps } : {}),
  };
}
