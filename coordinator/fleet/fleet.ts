// Hands work to workers. Each piece is a transaction: it is given out until one checked reply is in.
import { EventEmitter } from 'node:events';
import type { Order } from '../../proto/generated/sedfleet/v1/Order.js';
import type { Result__Output as Result } from '../../proto/generated/sedfleet/v1/Result.js';
import type { StepReport } from '../../shared/training/plan.js';
import { place } from '../scheduler/place.js';
import { beginAttempt } from './attempt.js';
import { verdictOn } from './blame.js';
import { isTraining, Member, type Attempt, type Pending, type WorkerInfo, type WorkerNews } from './members.js';
import { Pacing } from './pacing.js';
import { checkReply, type Reply, type Work } from './work.js';

const OVERDUE_CHECK_MILLISECONDS = 500;
/** After this much longer than overdue, an attempt is called off even if nobody else could take it. */
const HOPELESS_MILLISECONDS = 600_000;
/** A worker with a passing trouble gets nothing for this long, so that its work goes to others. */
const REST_MILLISECONDS = 500;

const ageOf = ({ startedAt }: Attempt): number => (performance.now() - startedAt) / 1000;

/** Workers' seconds on work that was kept, and on work that was lost, failed or came second. */
export interface Tally {
  usefulSeconds: number;
  wastedSeconds: number;
  /** Training steps that were kept. */
  steps: number;
}

export class Fleet extends EventEmitter<{ worker: [WorkerNews]; capacity: []; closed: [] }> {
  members: Member[] = [];
  readonly queue = new Set<Pending>();
  readonly pacing = new Pacing(() => this.emit('capacity'));
  readonly tally: Tally = { usefulSeconds: 0, wastedSeconds: 0, steps: 0 };
  private readonly attempts = new Map<string, Attempt>();
  private readonly timer = setInterval(() => this.review(), OVERDUE_CHECK_MILLISECONDS).unref();
  private due?: NodeJS.Immediate;

  constructor() {
    super();
    this.setMaxListeners(0);
  }

  /** Returns what to call when the worker has gone. */
  join(info: WorkerInfo, slots: number, send: (order: Order) => void): () => void {
    const member = new Member(info, slots, send);
    this.members.push(member);
    this.announce({ ...info, state: 'joined' });
    return () => {
      if (!this.members.includes(member)) return;
      this.members = this.members.filter((other) => other !== member);
      for (const attempt of member.attempts) if (this.end(attempt, false)) attempt.work.source.onLost?.(ageOf(attempt));
      this.announce({ ...info, state: 'left' });
    };
  }

  run(source: Work, signal: AbortSignal): Promise<Reply> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const abort = (): void => work.settle(signal.reason);
      const { kind, origin } = source;
      const { device, program: model = '', threads } = origin.job;
      const work: Pending = {
        owner: origin.owner,
        stage: origin.stage,
        features: origin.features,
        program: `${kind} ${model} ${threads}`,
        kind,
        device,
        model,
        source,
        attempts: [],
        failedOn: new Set(),
        failures: [],
        settle: (outcome) => {
          this.queue.delete(work);
          signal.removeEventListener('abort', abort);
          for (const attempt of work.attempts) if (!attempt.cold) this.abandon(attempt);
          return outcome instanceof Error ? reject(outcome) : resolve(outcome);
        },
      };
      signal.addEventListener('abort', abort);
      this.queue.add(work);
      this.dispatchSoon();
    });
  }

  progress(task: string, steps: StepReport[]): void {
    const attempt = this.attempts.get(task);
    if (attempt && this.counts(attempt)) attempt.work.source.onSteps?.(steps);
  }

  result(result: Result): void {
    const attempt = this.attempts.get(result.task);
    if (!attempt) return;
    const { member, slot, work, assignment } = attempt;
    const company = member.attempts.length;
    slot.programs = new Set(result.programs);
    member.draining ||= result.draining;
    this.dispatchSoon();
    try {
      const reply = checkReply(assignment, result);
      if (work.kind === 'lease') Object.assign(slot.holds, reply.vectors);
      if (isTraining(attempt)) this.pacing.measure(attempt, reply.steps);
      Object.assign(member, { failures: 0, proven: true }).features.add(work.features);
      if (!this.end(attempt, true)) return;
      this.tally.steps += work.kind === 'shard' ? 1 / work.source.origin.job.recipe.shards : reply.steps.length;
      work.settle({ ...reply, worker: member, warmSeconds: attempt.cold ? undefined : ageOf(attempt) });
    } catch (error) {
      slot.holds = {};
      const counts = this.end(attempt, false);
      if (result.passing && !attempt.abandoned) member.restsUntil = performance.now() + REST_MILLISECONDS;
      if (result.passing || this.pacing.crowdedOut(attempt, company, result.failure)) return;
      if (counts) this.blame(attempt, error as Error);
      else if (attempt.rehearsal) member.failures++;
    }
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

  /** Whether its reply would be used. */
  private counts({ rehearsal, work }: Attempt): boolean {
    return !rehearsal && this.queue.has(work);
  }

  private end(attempt: Attempt, succeeded: boolean): boolean {
    const { id, member, slot, work, rehearsal, startedAt } = attempt;
    const [counts, now] = [this.counts(attempt), performance.now()];
    member.busyTime(now);
    slot.attempt = undefined;
    work.attempts = work.attempts.filter((other) => other !== attempt);
    this.attempts.delete(id);
    if (!rehearsal) this.tally[counts && succeeded ? 'usefulSeconds' : 'wastedSeconds'] += (now - startedAt) / 1000;
    return counts;
  }

  private blame(attempt: Attempt, error: Error): void {
    const { member, work } = attempt;
    work.failures.push({ error, proven: member.proven });
    work.failedOn.add(member);
    work.source.onLost?.(ageOf(attempt));
    const fit = this.members.filter(({ device }) => device === work.device);
    const verdict = verdictOn(work, member, fit);
    Object.assign(member, { failures: member.failures + 1, proven: false });
    this.emit('worker', { ...member.info, state: 'failed', reason: error.message });
    if (!verdict) return;
    // The work was at fault, and not its workers.
    for (const cleared of work.failedOn) Object.assign(cleared, { failures: 0, proven: true });
    work.settle(verdict);
  }

  private abandon(attempt: Attempt): void {
    if (!attempt.abandoned) attempt.member.send({ abandon: attempt.id });
    attempt.abandoned = true;
  }

  private review(): void {
    const now = performance.now();
    for (const attempt of this.attempts.values()) {
      if (now > attempt.overdueAt + HOPELESS_MILLISECONDS) this.abandon(attempt);
    }
    this.dispatchSoon();
  }

  /** Not at once: a stage whose lease has just ended asks for its next one first, and so keeps its worker. */
  private dispatchSoon(): void {
    this.due ??= setImmediate(() => {
      this.due = undefined;
      const now = performance.now();
      const workers = this.members.filter(({ restsUntil }) => restsUntil <= now);
      const state = { now, workers, work: [...this.queue], paces: this.pacing.paces };
      for (const attempt of place(state).map(beginAttempt)) this.attempts.set(attempt.id, attempt);
    });
  }
}
