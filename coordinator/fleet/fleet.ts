// Hands work to workers. Each piece is a transaction: it is given out until one checked reply is in.
import { randomUUID } from 'node:crypto';
import { EventEmitter } from 'node:events';
import type { Order } from '../../proto/generated/sedfleet/v1/Order.js';
import type { Result__Output as Result } from '../../proto/generated/sedfleet/v1/Result.js';
import { bytesOf } from '../../shared/bytes.js';
import type { StepReport } from '../../shared/training/plan.js';
import { paceKey, packingDepth, withPace } from '../scheduler/packing.js';
import { place, type Placement } from '../scheduler/place.js';
import { verdictOn } from './blame.js';
import { isTraining, Member, type Attempt, type Pending, type WorkerInfo, type WorkerNews } from './members.js';
import { checkReply, FIRST_TASK_SECONDS, type Reply, type Work } from './work.js';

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
  readonly paces = new Map<string, number[]>();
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
      if (isTraining(attempt)) this.measurePace(attempt, reply.steps);
      Object.assign(member, { failures: 0, proven: true }).features.add(work.features);
      if (!this.end(attempt, true)) return;
      this.tally.steps += work.kind === 'shard' ? 1 / work.source.origin.job.recipe.shards : reply.steps.length;
      work.settle({ ...reply, worker: member, warmSeconds: attempt.cold ? undefined : ageOf(attempt) });
    } catch (error) {
      slot.holds = {};
      const counts = this.end(attempt, false);
      if (result.passing && !attempt.abandoned) member.restsUntil = performance.now() + REST_MILLISECONDS;
      if (result.passing) return;
      if (company > 1 && /out of memory|RESOURCE_EXHAUSTED|lack of memory/i.test(result.failure)) {
        this.recordPace(attempt, company, Infinity);
      } else if (counts) this.blame(attempt, error as Error);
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

  /** Other trials come and go during a lease, so its pace is scaled to the nearest whole number of them. */
  private measurePace(attempt: Attempt, steps: StepReport[]): void {
    const { member, startedAt, busyTimeAtStart } = attempt;
    const now = performance.now();
    const trials = (member.busyTime(now) - busyTimeAtStart) / (now - startedAt);
    const seconds = steps.reduce((sum, step) => sum + step.seconds, 0) / steps.length;
    this.recordPace(attempt, Math.round(trials), (seconds * Math.round(trials)) / trials);
  }

  private recordPace({ member, work }: Attempt, trials: number, seconds: number): void {
    if (member.slots.length === 1) return;
    const key = paceKey(member.hardware, work.model);
    this.paces.set(key, withPace(this.paces.get(key), trials, seconds));
    member.places = Math.min(member.slots.length, packingDepth(this.paces.get(key)));
    this.emit('capacity');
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
      const state = { now, workers, work: [...this.queue], paces: this.paces };
      for (const placement of place(state)) this.assign(placement);
    });
  }

  private assign({ work, worker: member, slot: index, rehearsal, reason }: Placement<Member, Pending>): void {
    const slot = member.slots[index];
    const cold = !slot.programs.has(work.program);
    const assignment = work.source.assignment(cold);
    if (slot.stage !== work.stage) slot.holds = {};
    slot.stage = work.stage;
    const changed = Object.entries(assignment.vectors).filter(([name, vector]) => slot.holds[name] !== vector);
    Object.assign(slot.holds, assignment.vectors);
    const startedAt = performance.now();
    const attempt: Attempt = {
      id: randomUUID(),
      member,
      slot,
      work,
      assignment,
      rehearsal,
      reason,
      cold,
      startedAt,
      abandoned: false,
      overdueAt: startedAt + 1000 * (2 + 4 * (assignment.expectedSeconds + (cold ? FIRST_TASK_SECONDS : 0))),
      busyTimeAtStart: member.busyTime(startedAt),
    };
    slot.attempt = attempt;
    if (!rehearsal) work.attempts.push(attempt);
    this.attempts.set(attempt.id, attempt);
    const vectors = Object.fromEntries(changed.map(([name, vector]) => [name, bytesOf(vector)]));
    const job = JSON.stringify(work.source.origin.job);
    member.send({ task: { ...assignment.task, id: attempt.id, job, vectors, slot: index, program: work.program } });
  }
}
