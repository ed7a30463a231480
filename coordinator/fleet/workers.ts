// The fleet's books: who is there, and who is doing what. The scheduler reads these same objects.
import { randomUUID } from 'node:crypto';
import type { Order } from '../../proto/generated/sedfleet/v1/Order.js';
import { listBlobs, type Blobs } from '../../shared/rpc/blobs.js';
import type { BackOff } from './back-off.js';
import type { Placement } from './scheduler/place.js';
import type { AttemptState, LaneState, QueuedTask, WorkerState } from './scheduler/state.js';
import { FIRST_TASK_SECONDS, type Inputs, type Task } from './task.js';

export interface WorkerInfo {
  name: string;
  /** Its kind, and the name of its model. */
  device: string;
  hardware: string;
  hardwareClass: string;
  threads: number;
}

/** Where a GPU is. */
export type Seat = Pick<WorkerState, 'machine' | 'gpu'>;

export interface WorkerNews extends WorkerInfo {
  state: 'joined' | 'left' | 'failed';
  reason?: string;
}

export interface Lane extends LaneState {
  programs: Set<string>;
  stage?: string;
  holds: Inputs;
  attempt?: Attempt;
}

export interface PendingTask extends QueuedTask {
  source: Task<unknown>;
  attempts: Attempt[];
  backOff: BackOff;
  failedOn: Set<WorkerHandle>;
  /** Since it last got further. `proven` says that the worker's task before went well. */
  failures: { error: Error; proven: boolean }[];
  settle(outcome: { result: unknown } | { error: unknown }): void;
}

export class Attempt implements AttemptState {
  readonly id = randomUUID();
  readonly worker: WorkerHandle;
  readonly lane: Lane;
  /** Its own, and one on each further GPU of its replicas. */
  readonly lanes: Lane[];
  /** Its own worker, and those of its replicas. */
  readonly devices: WorkerHandle[];
  readonly task: PendingTask;
  readonly warmup: boolean;
  /** Why the scheduler placed it, or recalled it. */
  reason: string;
  readonly startedAt = performance.now();
  /** What its lane will hold if it ends well. */
  holds: Inputs;
  cold = true;
  trainingSince = Infinity;
  overdueAt = 0;
  /** Its work until then has been accounted for. */
  countedAt = this.startedAt;
  private leftLaneAt?: number;
  told?: 'recall' | 'abandon';
  /** What was wrong with a report, which is its failure once it has ended. */
  fault?: Error;

  /** Sends the worker its task, with only the inputs that its lane does not hold. */
  constructor({ task, worker, lane: index, peers = [], warmup, reason }: Placement<WorkerHandle, PendingTask>) {
    const lane = worker.lanes[index];
    [this.worker, this.lane, this.task, this.warmup, this.reason] = [worker, lane, task, warmup, reason];
    this.lanes = [lane, ...peers.map((peer) => peer.worker.lanes[peer.lane])];
    this.devices = [worker, ...peers.map((peer) => peer.worker)];
    const gpus = peers.length > 0 ? this.devices : [];
    for (const gpu of gpus) gpu.vacate();
    const { message, inputs, derivable } = task.source.assignment();
    const held = lane.stage === task.stage ? lane.holds : {};
    const holdsLast = (name: string): boolean => held[name] === derivable!.from[name];
    const derivations = derivable?.derivations.filter(({ name, toward }) => holdsLast(name) && holdsLast(toward)) ?? [];
    const blobs: Blobs = {};
    for (const [name, input] of Object.entries(inputs)) {
      if (held[name] === input || derivations.some((own) => own.name === name)) continue;
      blobs[name] = new Uint8Array(input.buffer, input.byteOffset, input.byteLength);
    }
    this.holds = { ...held, ...inputs };
    for (const taken of this.lanes) Object.assign(taken, { stage: task.stage, holds: {}, attempt: this });
    if (!warmup) task.attempts.push(this);
    this.expectMore();
    const spec = JSON.stringify(task.source.ref.spec);
    const where = { lane: index, gpus: gpus.map(({ gpu }) => gpu!) };
    worker.send(
      { task: { ...message, id: this.id, spec, blobs: listBlobs(blobs), derivations, ...where, warmup } },
      blobs,
    );
  }

  get leaving(): boolean {
    return this.told !== undefined;
  }

  /** Called whenever the worker has been heard from. */
  expectMore(): void {
    this.cold = !this.lane.programs.has(this.task.program);
    const seconds = this.task.source.expectedSeconds + (this.cold ? FIRST_TASK_SECONDS : 0);
    this.overdueAt = performance.now() + 1000 * (2 + 4 * seconds);
  }

  /** Frees its lane before it ends. */
  leaveLane(): void {
    Object.assign(this.lanes.pop()!, { attempt: undefined, holds: this.holds });
    this.worker.sending.add(this);
    this.leftLaneAt = performance.now();
  }

  /** The seconds on its lane since this was last asked. */
  takeSeconds(): number {
    const since = this.countedAt;
    return ((this.countedAt = this.leftLaneAt ?? performance.now()) - since) / 1000;
  }

  order(order: 'recall' | 'abandon'): void {
    if (this.told === order || this.told === 'abandon') return;
    this.told = order;
    this.worker.send({ [order]: this.id });
  }
}

export class WorkerHandle implements WorkerState {
  readonly device: string;
  readonly hardware: string;
  readonly hardwareClass: string;
  readonly machine?: string;
  readonly gpu?: string;
  readonly lanes: Lane[];
  readonly features = new Set<string>();
  /** Shards that it has computed, and whose results are still on their way. They have no lane. */
  readonly sending = new Set<Attempt>();
  /** The resident trials that it is worth giving at once. */
  places = 1;
  failures = 0;
  proven = false;
  draining = false;
  restsUntil = 0;

  constructor(
    readonly info: WorkerInfo,
    lanes: number,
    readonly send: (order: Order, blobs?: Blobs) => void,
    seat: Seat = {},
  ) {
    ({ machine: this.machine, gpu: this.gpu } = seat);
    ({ device: this.device, hardware: this.hardware, hardwareClass: this.hardwareClass } = info);
    this.lanes = Array.from({ length: lanes }, () => ({ programs: new Set(), holds: {} }));
  }

  /** Ends the executors of its idle lanes, which would keep their share of the GPU's memory from a replica. */
  vacate(): void {
    this.lanes.forEach((lane, index) => {
      if (lane.attempt) return;
      Object.assign(lane, { programs: new Set(), holds: {} });
      this.send({ vacate: index });
    });
  }

  get attempts(): Attempt[] {
    return [...this.lanes.flatMap(({ attempt }) => attempt ?? []), ...this.sending];
  }
}
