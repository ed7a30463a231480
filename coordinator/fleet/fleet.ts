// Hands work to workers. Each piece is a transaction: it is given out until one checked reply is in.
import { randomUUID } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import type { Result__Output as Result } from '../../proto/generated/sedfleet/v1/Result.js';
import type { Task } from '../../proto/generated/sedfleet/v1/Task.js';
import { bytesOf } from '../../shared/bytes.js';
import { ExplainedError } from '../../shared/errors.js';
import type { StepReport } from '../../shared/training/plan.js';
import type { Vectors } from '../../shared/training/vectors.js';
import { checkReply, NotFinite, type Assignment, type Reply, type Work } from './work.js';

/** A failure that repeats this often is the work's own, not a machine's. */
export const MAX_FAILURES = 3;
const MAX_NOT_FINITE = 2;
const OVERDUE_CHECK_MILLISECONDS = 500;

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

interface Member {
  info: WorkerInfo;
  send(task: Task): void;
  /** The job that it last worked on, and the vectors that it still has. */
  job?: string;
  holds: Vectors;
  attempt?: Attempt;
}

interface Pending {
  work: Work;
  job: string;
  failures: { member: Member; error: Error }[];
  attempts: Set<Attempt>;
  settle(outcome: Reply | Error): void;
}

interface Attempt {
  id: string;
  member: Member;
  pending: Pending;
  assignment: Assignment;
  overdueAt: number;
}

export class Fleet extends EventEmitter<{ worker: [WorkerNews] }> {
  private readonly members = new Set<Member>();
  private readonly queue = new Set<Pending>();
  private readonly attempts = new Map<string, Attempt>();
  private readonly timer = setInterval(() => this.dispatch(), OVERDUE_CHECK_MILLISECONDS).unref();

  get workers(): WorkerInfo[] {
    return [...this.members].map(({ info }) => info);
  }

  /** Waits until there is at least one. */
  async someWorkers(signal: AbortSignal): Promise<WorkerInfo[]> {
    while (this.members.size === 0) await once(this, 'worker', { signal });
    return this.workers;
  }

  /** Returns what to call when the worker has gone. */
  join(info: WorkerInfo, send: (task: Task) => void): () => void {
    const member: Member = { info, send, holds: {} };
    this.members.add(member);
    this.emit('worker', { ...info, state: 'joined' });
    this.dispatch();
    return () => {
      if (!this.members.delete(member)) return;
      if (member.attempt) this.end(member.attempt).work.onLost?.();
      this.emit('worker', { ...info, state: 'left' });
      this.dispatch();
    };
  }

  run(work: Work, signal: AbortSignal): Promise<Reply> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const abort = (): void => pending.settle(signal.reason);
      const pending: Pending = {
        work,
        job: JSON.stringify(work.job),
        failures: [],
        attempts: new Set(),
        settle: (outcome) => {
          this.queue.delete(pending);
          signal.removeEventListener('abort', abort);
          return outcome instanceof Error ? reject(outcome) : resolve(outcome);
        },
      };
      signal.addEventListener('abort', abort);
      this.queue.add(pending);
      this.dispatch();
    });
  }

  progress(task: string, steps: StepReport[]): void {
    const attempt = this.attempts.get(task);
    if (attempt && this.queue.has(attempt.pending)) attempt.pending.work.onSteps?.(steps);
  }

  result(result: Result): void {
    const attempt = this.attempts.get(result.task);
    if (!attempt) return;
    const { member, assignment } = attempt;
    const pending = this.end(attempt);
    try {
      const reply = checkReply(assignment, result);
      if (assignment.task.lease) Object.assign(member.holds, reply.vectors);
      // Only the first outcome of a promise counts, so a duplicate's reply goes nowhere.
      pending.settle(reply);
    } catch (error) {
      member.holds = {};
      if (this.queue.has(pending)) this.fail(pending, member, error as Error);
    }
    this.dispatch();
  }

  close(): void {
    clearInterval(this.timer);
  }

  private end(attempt: Attempt): Pending {
    this.attempts.delete(attempt.id);
    attempt.pending.attempts.delete(attempt);
    attempt.member.attempt = undefined;
    return attempt.pending;
  }

  private fail(pending: Pending, member: Member, error: Error): void {
    const { failures, work } = pending;
    failures.push({ member, error });
    this.emit('worker', { ...member.info, state: 'failed', reason: error.message });
    work.onLost?.();
    // Faulty hardware gives such numbers once; a run that has diverged gives them again.
    if (
      error instanceof NotFinite &&
      failures.filter((failure) => failure.error instanceof NotFinite).length >= MAX_NOT_FINITE
    ) {
      pending.settle(error);
    } else if (failures.length >= MAX_FAILURES && this.fitFor(pending).every((fit) => hasFailed(pending, fit))) {
      const cause = `${work.label} failed ${failures.length} times, last on ${member.info.name}: ${error.message}`;
      pending.settle(new ExplainedError(cause));
    }
  }

  private fitFor({ work }: Pending): Member[] {
    return [...this.members].filter(({ info }) => info.device === work.job.device);
  }

  private dispatch(): void {
    const now = performance.now();
    const waiting = [...this.queue].filter(({ attempts }) => [...attempts].every(({ overdueAt }) => overdueAt < now));
    // Work that nobody has comes before a second go at work that is late.
    for (const pending of waiting.sort((a, b) => a.attempts.size - b.attempts.size)) {
      const fit = this.fitFor(pending);
      const untried = fit.filter((member) => !hasFailed(pending, member));
      const idle = (untried.length > 0 ? untried : fit).filter(({ attempt }) => !attempt);
      // One that has compiled the job's programs is seconds ahead of a spare.
      const member = idle.find(({ job }) => job === pending.job) ?? idle[0];
      if (member) this.assign(pending, member);
    }
  }

  private assign(pending: Pending, member: Member): void {
    const assignment = pending.work.assignment();
    if (member.job !== pending.job) member.holds = {};
    member.job = pending.job;
    const changed = Object.entries(assignment.vectors).filter(([name, vector]) => member.holds[name] !== vector);
    Object.assign(member.holds, assignment.vectors);
    const overdueAt = performance.now() + 1000 * (2 + 4 * assignment.expectedSeconds);
    const attempt = { id: randomUUID(), member, pending, assignment, overdueAt };
    member.attempt = attempt;
    pending.attempts.add(attempt);
    this.attempts.set(attempt.id, attempt);
    const vectors = Object.fromEntries(changed.map(([name, vector]) => [name, bytesOf(vector)]));
    member.send({ ...assignment.task, id: attempt.id, job: pending.job, vectors });
  }
}

const hasFailed = ({ failures }: Pending, member: Member): boolean =>
  failures.some((failure) => failure.member === member);
