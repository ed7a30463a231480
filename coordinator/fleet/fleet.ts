// Hands tasks to workers. Each is a transaction: it is given out until a checked report ends it.
import { EventEmitter } from 'node:events';
import type { Receipt } from '../../proto/generated/sedfleet/v1/Receipt.js';
import { isLostFeatures } from '../../shared/features/files.js';
import type { Blobs } from '../../shared/rpc/blobs.js';
import { programName } from '../../shared/training/plan.js';
import { ExplainedError, NotFinite } from '../../shared/util/errors.js';
import { BackOff } from './back-off.js';
import { BusyTimes } from './busy.js';
import { Pacing } from './pacing.js';
import { place } from './scheduler/place.js';
import { recalls } from './scheduler/recall.js';
import type { Decision } from './scheduler/sharding.js';
import { isLate, suits } from './scheduler/state.js';
import { FeaturesLost, MAX_FAILURES, ReplicasFailed, type Report, type StageRef, type Task } from './task.js';
import { Attempt, WorkerHandle, type PendingTask, type Seat, type WorkerInfo, type WorkerNews } from './workers.js';

const REVIEW_MILLISECONDS = 500;
/** After this much longer than overdue, an attempt is called off even if nobody else could take it. */
const HOPELESS_MILLISECONDS = 600_000;
/** Replicas that are this much later than overdue wait for each other in vain. The first step has to compile too. */
const HUNG_MILLISECONDS = { warm: 30_000, cold: 240_000 };
/** A worker with a transient failure gets nothing for this long, so that its task goes to others. */
const REST_MILLISECONDS = 500;
/** Faulty hardware gives such numbers once; a run that has diverged gives them again. */
const MAX_NOT_FINITE = 2;

/** Workers' seconds on work that was kept, and on work that was lost, failed or came second. */
export interface Tally {
  usefulSeconds: number;
  wastedSeconds: number;
  /** Training steps that were kept. */
  steps: number;
}

/** The error that ends the task, unless it deserves another try. A few broken machines cannot end it. */
function verdictOn({ failures, failedOn, source }: PendingTask, last: WorkerHandle, fit: WorkerHandle[]) {
  const { error } = failures.at(-1)!;
  const everywhere = fit.every((worker) => failedOn.has(worker));
  const counted = failures.filter(({ proven }) => proven || everywhere);
  const notFinite = counted.filter((failure) => failure.error instanceof NotFinite);
  if (error instanceof NotFinite && notFinite.length >= MAX_NOT_FINITE) return error;
  if (counted.length < MAX_FAILURES) return undefined;
  return new ExplainedError(
    `${source.label} failed ${failures.length} times, last on ${last.info.name}: ${error.message}`,
  );
}

export class Fleet extends EventEmitter<{ worker: [WorkerNews]; capacity: []; closed: [] }> {
  workers: WorkerHandle[] = [];
  readonly queue = new Set<PendingTask>();
  readonly pacing = new Pacing(() => this.emit('capacity'));
  readonly tally: Tally = { usefulSeconds: 0, wastedSeconds: 0, steps: 0 };
  readonly busy = new BusyTimes();
  /** How each active stage of several shards computes them, and what `arrange` knows of each model's times. */
  readonly arranged = new Map<string, Decision>();
  readonly shardTimes = new Map<string, Map<string, number>>();
  private readonly attempts = new Map<string, Attempt>();
  private readonly backOffs = new WeakMap<StageRef, BackOff>();
  private readonly timer = setInterval(() => this.review(), REVIEW_MILLISECONDS).unref();
  private due?: NodeJS.Immediate;

  constructor() {
    super();
    this.setMaxListeners(0);
  }

  /** Returns what to call when the worker has gone. */
  join(info: WorkerInfo, lanes: number, send: WorkerHandle['send'], seat?: Seat): () => void {
    const worker = new WorkerHandle(info, lanes, send, seat);
    this.workers.push(worker);
    this.busy.join(worker, performance.now());
    for (const task of this.queue) if (suits(worker, task)) task.backOff.joined(performance.now());
    this.announce({ ...info, state: 'joined' });
    return () => {
      if (!this.workers.includes(worker)) return;
      this.workers = this.workers.filter((other) => other !== worker);
      this.busy.leave(worker, performance.now());
      if (worker.attempts.length === 0 && !worker.draining) {
        const waiting = new Set([...this.queue].filter((task) => suits(worker, task)).map(({ backOff }) => backOff));
        for (const backOff of waiting) backOff.idleWorkerLost(performance.now());
      }
      for (const attempt of worker.attempts) {
        if (attempt.worker !== worker) {
          attempt.order('recall');
          continue;
        }
        const seconds = this.end(attempt, 'wastedSeconds');
        if (this.counts(attempt)) this.lose(attempt, seconds);
      }
      this.announce({ ...info, state: 'left' });
    };
  }

  run<Result>(source: Task<Result>, signal: AbortSignal): Promise<Result> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const abort = (): void => task.settle({ error: signal.reason });
      const { spec, ...ref } = source.ref;
      if (!this.backOffs.has(source.ref)) this.backOffs.set(source.ref, new BackOff());
      const task: PendingTask = {
        ...ref,
        kind: source.kind,
        replicas: source.replicas,
        device: spec.device,
        model: spec.program ?? '',
        program: programName(source.kind, spec),
        source,
        attempts: [],
        backOff: this.backOffs.get(source.ref)!,
        failedOn: new Set(),
        failures: [],
        settle: (outcome) => {
          this.queue.delete(task);
          signal.removeEventListener('abort', abort);
          // A shard that is compiling may as well finish, and leave its lane warm.
          for (const attempt of task.attempts) if (!attempt.cold || task.kind !== 'shard') attempt.order('abandon');
          return 'error' in outcome ? reject(outcome.error) : resolve(outcome.result as Result);
        },
      };
      signal.addEventListener('abort', abort);
      source.recall?.addEventListener('abort', () => this.dispatchSoon());
      this.queue.add(task);
      this.dispatchSoon();
    });
  }

  /** Hears of a report whose blobs are still to come. A lane computes its next shard while the last one's travel. */
  expect({ task: id, end, programs, draining }: Report): void {
    const attempt = this.attempts.get(id);
    if (attempt?.task.kind !== 'shard' || attempt.lanes.length === 0 || !end || end.failure || draining) return;
    attempt.lane.programs = new Set(programs);
    attempt.expectMore();
    attempt.leaveLane();
    this.dispatchSoon();
  }

  /** The report takes effect at once. Its receipt may be held back, to slow a lease to the pace of the disk. */
  async report(report: Report, blobs: Blobs): Promise<Receipt> {
    const attempt = this.attempts.get(report.task);
    if (!attempt) return {};
    const { worker, lane, task } = attempt;
    if (attempt.lanes.length > 0) lane.programs = new Set(report.programs);
    worker.draining ||= report.draining;
    if (report.steps.length > 0) {
      attempt.trainingSince = Math.min(attempt.trainingSince, performance.now());
      if (!task.replicas) this.pacing.measure(attempt, report.steps);
    }
    const accepted = this.accept(attempt, report, blobs);
    attempt.expectMore();
    if (report.end) this.conclude(attempt, report.end, accepted);
    return (!report.end && this.counts(attempt) && (await task.source.receipt?.())) || {};
  }

  close(): void {
    clearInterval(this.timer);
    this.emit('closed');
    this.removeAllListeners();
  }

  private announce(news: WorkerNews): void {
    this.emit('worker', news);
    this.emit('capacity');
    this.dispatchSoon();
  }

  /** Whether its reports are used. */
  private counts({ warmup, fault, task }: Attempt): boolean {
    return !warmup && !fault && this.queue.has(task);
  }

  /** Passes a report to its task, and gives the result if that is the end of it. */
  private accept(attempt: Attempt, report: Report, blobs: Blobs): unknown {
    const { worker, task } = attempt;
    if (!this.counts(attempt) || report.end?.failure) return undefined;
    if (report.position || (report.end && task.kind === 'shard')) task.source.ref.onTraining?.(worker.hardwareClass);
    try {
      const { result, ahead, keptSteps, holds } = task.source.accept(report, blobs, worker);
      Object.assign(attempt.holds, holds);
      // Two attempts must not call each other off.
      const beaten = ahead && !attempt.leaving ? task.attempts.filter((other) => other !== attempt) : [];
      for (const other of beaten) other.order('abandon');
      if (keptSteps || result !== undefined) task.backOff.gotFurther();
      if (keptSteps) {
        const seconds = attempt.takeSeconds();
        this.tally.usefulSeconds += seconds;
        this.tally.steps += keptSteps;
        task.source.onKept?.(seconds, report);
        Object.assign(task, { failures: [], failedOn: new Set() });
        this.trust(attempt);
      }
      return result;
    } catch (error) {
      attempt.fault = error as Error;
      if (!report.end) attempt.order('abandon');
      return undefined;
    }
  }

  private conclude(attempt: Attempt, { failure, transient }: NonNullable<Report['end']>, result: unknown): void {
    const { worker, lane, task, fault, warmup } = attempt;
    const [company, counts] = [worker.attempts.length - worker.sending.size, this.counts(attempt)];
    const seconds = this.end(attempt, counts && !failure ? 'usefulSeconds' : 'wastedSeconds');
    this.dispatchSoon();
    if (fault) {
      // Its lane may have gone on to the next shard, with whatever spoiled this one.
      (lane.attempt ?? lane).holds = {};
      return this.blame(attempt, fault, seconds);
    }
    if (!failure) {
      // A lease's steps change what its lane holds, and only those that counted are known.
      // The executor of replicas ends with their lease.
      if (attempt.lanes.length === 1 && (counts || task.kind !== 'lease')) lane.holds = attempt.holds;
      this.trust(attempt);
      if (result !== undefined) task.settle({ result });
      // A lease that was recalled goes to the back of the queue.
      else if (this.queue.delete(task)) this.queue.add(task);
    } else if (transient) {
      if (!attempt.leaving) worker.restsUntil = performance.now() + REST_MILLISECONDS;
    } else if (isLostFeatures(failure)) {
      if (counts) task.settle({ error: new FeaturesLost(failure) });
    } else if (task.replicas || !this.pacing.crowdedOut(attempt, company, failure)) {
      if (warmup) worker.failures++;
      else this.blame(attempt, new Error(failure), seconds);
    }
  }

  private trust({ worker, task }: Attempt): void {
    Object.assign(worker, { failures: 0, proven: true }).features.add(task.features);
  }

  /** Frees the lane, and gives the seconds that had not been accounted for. */
  private end(attempt: Attempt, account: 'usefulSeconds' | 'wastedSeconds'): number {
    const { id, worker, lanes, task, warmup } = attempt;
    const seconds = attempt.takeSeconds();
    for (const lane of lanes) lane.attempt = undefined;
    worker.sending.delete(attempt);
    task.attempts = task.attempts.filter((other) => other !== attempt);
    this.attempts.delete(id);
    this.markBusy(attempt);
    if (!warmup) this.tally[account] += seconds;
    return seconds;
  }

  private markBusy({ devices }: Attempt): void {
    for (const worker of devices) this.busy.mark(worker, worker.attempts.length > 0, performance.now());
  }

  /** The attempt's worker has gone. */
  private lose({ worker, task, startedAt }: Attempt, seconds: number): void {
    const { backOff, source } = task;
    source.onLost?.(seconds);
    if (worker.draining) return;
    backOff.lost(startedAt, performance.now(), !this.workers.some((other) => suits(other, task)));
    // To the back of the queue.
    if (backOff.isSuspect && this.queue.delete(task)) this.queue.add(task);
    if (!backOff.isGuilty) return;
    const lost = `${source.label} lost its worker ${backOff.streak} times in a row, last ${worker.info.name}`;
    const cause =
      'it probably needs more memory than a worker may use, so raise that limit or make the batch or the model smaller';
    task.settle({ error: new ExplainedError(`${lost}; ${cause}`) });
  }

  /** Tells a failure of the task from a failure of machines. */
  private blame({ worker, task }: Attempt, error: Error, seconds: number): void {
    if (!this.queue.has(task)) return;
    if (task.replicas) {
      this.emit('worker', { ...worker.info, state: 'failed', reason: error.message });
      return task.settle({ error: new ReplicasFailed(error.message) });
    }
    task.failures.push({ error, proven: worker.proven });
    task.failedOn.add(worker);
    task.source.onLost?.(seconds);
    const fit = this.workers.filter((other) => suits(other, task));
    const verdict = verdictOn(task, worker, fit);
    Object.assign(worker, { failures: worker.failures + 1, proven: false });
    this.emit('worker', { ...worker.info, state: 'failed', reason: error.message });
    if (!verdict) return;
    // The task was at fault, and not its workers.
    for (const cleared of task.failedOn) Object.assign(cleared, { failures: 0, proven: true });
    task.settle({ error: verdict });
  }

  private review(): void {
    const state = this.dispatch();
    for (const attempt of this.attempts.values()) {
      if (state.now > attempt.overdueAt + HOPELESS_MILLISECONDS) attempt.order('abandon');
      if (attempt.task.replicas && state.now > attempt.overdueAt + HUNG_MILLISECONDS[attempt.cold ? 'cold' : 'warm']) {
        this.blame(attempt, new Error('the GPUs stopped answering, as when a collective hangs'), 0);
      }
    }
    for (const [attempt, reason] of recalls(state) as Map<Attempt, string>) {
      attempt.reason = `it is handing its state back, as ${reason}`;
      attempt.order('recall');
    }
  }

  /** Not at once: a stage whose task has just ended asks for its next one first, and so keeps its worker. */
  private dispatchSoon(): void {
    this.due ??= setImmediate(() => this.dispatch());
  }

  private dispatch() {
    clearImmediate(this.due);
    this.due = undefined;
    const now = performance.now();
    for (const task of this.queue) {
      if (!task.source.recall?.aborted) continue;
      // It has no attempt left, or none that is worth waiting for.
      if (isLate(task, now)) task.settle({ result: undefined });
      else for (const attempt of task.attempts) attempt.order('recall');
    }
    const workers = this.workers.filter(({ restsUntil }) => restsUntil <= now);
    const tasks = [...this.queue].filter(({ backOff, source }) => backOff.until <= now && !source.recall?.aborted);
    const state = { now, workers, tasks, paces: this.pacing.paces };
    for (const placement of place(state)) {
      const attempt = new Attempt(placement);
      this.attempts.set(attempt.id, attempt);
      this.markBusy(attempt);
    }
    return state;
  }
}
