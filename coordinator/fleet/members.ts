// The fleet's books: who is there, and who is doing what. The scheduler reads these same objects.
import type { Order } from '../../proto/generated/sedfleet/v1/Order.js';
import type { Vectors } from '../../shared/training/vectors.js';
import type { AttemptState, SlotState, WorkerState, WorkState } from '../scheduler/state.js';
import type { Assignment, Reply, Work } from './work.js';

export interface WorkerInfo {
  name: string;
  /** Its kind, and the name of its model. */
  device: string;
  hardware: string;
  threads: number;
}

export interface WorkerNews extends WorkerInfo {
  state: 'joined' | 'left' | 'failed';
  reason?: string;
}

export interface Slot extends SlotState {
  programs: Set<string>;
  stage?: string;
  holds: Vectors;
  attempt?: Attempt;
}

export interface Pending extends WorkState {
  source: Work;
  attempts: Attempt[];
  failedOn: Set<Member>;
  /** `proven` says that the worker's task before went well. */
  failures: { error: Error; proven: boolean }[];
  settle(outcome: Reply | Error): void;
}

export interface Attempt extends AttemptState {
  id: string;
  member: Member;
  slot: Slot;
  work: Pending;
  assignment: Assignment;
  rehearsal: boolean;
  abandoned: boolean;
  reason: string;
  startedAt: number;
  /** The member's `busyTime` then. */
  busyTimeAtStart: number;
}

/** A lease that is not held up by compiling. */
export const isTraining = ({ work, cold }: Attempt): boolean => work.kind === 'lease' && !cold;

export class Member implements WorkerState {
  readonly device: string;
  readonly hardware: string;
  readonly slots: Slot[];
  readonly features = new Set<string>();
  /** The resident trials that it is worth giving at once. */
  places = 1;
  failures = 0;
  proven = false;
  draining = false;
  restsUntil = 0;
  private busy = { time: 0, asOf: 0 };

  constructor(
    readonly info: WorkerInfo,
    slots: number,
    readonly send: (order: Order) => void,
  ) {
    ({ device: this.device, hardware: this.hardware } = info);
    this.slots = Array.from({ length: slots }, () => ({ programs: new Set(), holds: {} }));
  }

  get attempts(): Attempt[] {
    return this.slots.flatMap(({ attempt }) => attempt ?? []);
  }

  /** Summed over its slots. Called before each change of them, it tells how many were training over any stretch. */
  busyTime(now: number): number {
    this.busy = { time: this.busy.time + this.attempts.filter(isTraining).length * (now - this.busy.asOf), asOf: now };
    return this.busy.time;
  }
}
