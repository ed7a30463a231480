// What the scheduler sees. Its functions only read this, so they are tested and timed without any worker.
import type { Paces } from './packing.js';

export type TaskKind = 'lease' | 'shard' | 'prediction' | 'evaluation' | 'embedding';

/** How a stage's shards are computed. */
export type Sharding = 'replicas' | 'turns' | 'coordinator';

/** The workers that a job's tasks may go to: those of this class, or without one, all of its kind of device. */
export interface Pool {
  readonly hardwareClass?: string;
  /** The way that the job asks for. */
  readonly sharding?: Sharding;
}

export interface QueuedTask {
  /** The run or sweep that it is part of. The pool is shared between owners. */
  readonly owner: string;
  readonly kind: TaskKind;
  readonly device: string;
  readonly pool?: Pool;
  /** Equal for tasks that compute the same thing, whatever its kind. */
  readonly model: string;
  /** What an executor compiles for it. */
  readonly program: string;
  /** Names the features that it reads. */
  readonly features: string;
  /** Equal for all of a stage's tasks. */
  readonly stage: string;
  /** For a lease of replicas: the GPUs of one machine that it has to itself. */
  readonly replicas?: number;
  readonly attempts: readonly AttemptState[];
  /** A suspect may be what kills its workers, so it has its device to itself, and no spare compiles for it. */
  readonly backOff?: { readonly isSuspect: boolean };
  readonly failedOn: ReadonlySet<WorkerState>;
}

export interface AttemptState {
  readonly worker: WorkerState;
  readonly overdueAt: number;
  /** Its executor has to compile first. */
  readonly cold: boolean;
  /** When its first steps were reported, or infinity until then. */
  readonly trainingSince: number;
  /** It has been told to end. */
  readonly leaving: boolean;
  /** It only makes a spare compile. */
  readonly warmup?: boolean;
}

export interface LaneState {
  readonly programs: ReadonlySet<string>;
  /** The stage whose weights it holds. */
  readonly stage?: string;
  readonly attempt?: AttemptState & { readonly task: QueuedTask };
}

/** One device. */
export interface WorkerState {
  readonly device: string;
  readonly hardware: string;
  readonly hardwareClass: string;
  /** Equal for the GPUs that one executor can drive together. `gpu` tells them apart. */
  readonly machine?: string;
  readonly gpu?: string;
  readonly lanes: readonly LaneState[];
  readonly features: ReadonlySet<string>;
  /** Failures since its last success. */
  readonly failures: number;
  readonly draining: boolean;
}

export interface PoolState<Worker extends WorkerState, Task extends QueuedTask> {
  /** In milliseconds, like `overdueAt`. */
  now: number;
  workers: readonly Worker[];
  /** All that is not done yet, oldest first. */
  tasks: readonly Task[];
  paces: Paces;
}

export const suits = (worker: WorkerState, { device, pool }: Pick<QueuedTask, 'device' | 'pool'>): boolean =>
  worker.device === device && (pool?.hardwareClass ?? worker.hardwareClass) === worker.hardwareClass;

/** Groups GPUs that can be replicas of each other. Of several workers on one GPU, the last stands for it. */
export function machinesOf<Item>(items: Iterable<Item>, workerOf: (item: Item) => WorkerState): Item[][] {
  const machines = new Map<string, Map<string | undefined, Item>>();
  for (const item of items) {
    const { machine, gpu, hardwareClass } = workerOf(item);
    const key = `${machine} ${hardwareClass}`;
    if (machine) machines.set(key, (machines.get(key) ?? new Map()).set(gpu, item));
  }
  return [...machines.values()].map((gpus) => [...gpus.values()]);
}

/** Evaluations and leases that are ending spend their time on the metrics, and leave the device to others. */
export const usesDevice = ({ task, leaving }: NonNullable<LaneState['attempt']>): boolean =>
  task.kind !== 'evaluation' && !(task.kind === 'lease' && leaving && !task.replicas);

export const isLate = ({ attempts }: QueuedTask, now: number): boolean =>
  attempts.every(({ overdueAt }) => overdueAt < now);
