// What the scheduler sees. Its functions only read this, so they are tested and timed without any worker.
import type { Paces } from './packing.js';

export type WorkKind = 'lease' | 'shard' | 'prediction';

export interface WorkState {
  /** The run or sweep that it is part of. The pool is shared between owners. */
  readonly owner: string;
  readonly kind: WorkKind;
  readonly device: string;
  /** Equal for work that computes the same thing, whatever its kind. */
  readonly model: string;
  /** What an engine compiles for it. */
  readonly program: string;
  /** Names the features that it reads. */
  readonly features: string;
  /** Equal for all of a stage's work. */
  readonly stage: string;
  readonly attempts: readonly AttemptState[];
  readonly failedOn: ReadonlySet<WorkerState>;
}

export interface AttemptState {
  readonly overdueAt: number;
  /** Its engine has to compile first. */
  readonly cold: boolean;
}

export interface SlotState {
  readonly programs: ReadonlySet<string>;
  /** The stage whose weights it holds. */
  readonly stage?: string;
  readonly attempt?: { readonly work: WorkState };
}

/** One device. */
export interface WorkerState {
  readonly device: string;
  readonly hardware: string;
  readonly slots: readonly SlotState[];
  readonly features: ReadonlySet<string>;
  /** Failures since its last success. */
  readonly failures: number;
  readonly draining: boolean;
}

export interface PoolState<Worker extends WorkerState, Work extends WorkState> {
  /** In milliseconds, like `overdueAt`. */
  now: number;
  workers: readonly Worker[];
  /** All that is not done yet, oldest first. */
  work: readonly Work[];
  paces: Paces;
}
