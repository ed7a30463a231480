// Decides which slot does which piece of work.
import { paceKey, packingDepth } from './packing.js';
import type { PoolState, WorkerState, WorkState } from './state.js';

/** Idle workers that are kept compiled for each program, so that a loss costs no wait. */
const WARM_SPARES = 2;
const MAX_ATTEMPTS_AT_ONCE = 3;

export interface Placement<Worker, Work> {
  work: Work;
  worker: Worker;
  slot: number;
  /** Its reply is thrown away: it only makes the engine compile. */
  rehearsal: boolean;
  reason: string;
}

/** A worker with a free slot, and what it runs once this round's placements are made. */
interface Opening<Worker> {
  worker: Worker;
  free: number[];
  running: WorkState[];
}

interface Choice<Worker> {
  opening: Opening<Worker>;
  slot: number;
  /** Indexes `REASONS`. */
  fit: number;
}

const REASONS = [
  'it is free',
  'it holds the features',
  'it holds the program',
  'it holds the program and the features',
  "it holds the stage's weights",
];
const WARM = 2;

function fitOf({ slots, features }: WorkerState, slot: number, work: WorkState): number {
  const warm = slots[slot].programs.has(work.program);
  if (warm && slots[slot].stage === work.stage) return 4;
  return (warm ? WARM : 0) + (features.has(work.features) ? 1 : 0);
}

/** Each owner's oldest work in turn, beginning with the owners that have the fewest slots. */
function inFairOrder<Work extends WorkState>(waiting: Work[], workers: readonly WorkerState[]): Work[] {
  const held = new Map<string, number>();
  const take = ({ owner }: WorkState): number => held.set(owner, (held.get(owner) ?? 0) + 1).get(owner)!;
  for (const { slots } of workers) for (const { attempt } of slots) if (attempt) take(attempt.work);
  const turns = waiting.map((work) => ({ work, turn: take(work) }));
  return turns.sort((a, b) => a.turn - b.turn).map(({ work }) => work);
}

class Round<Worker extends WorkerState, Work extends WorkState> {
  readonly placements: Placement<Worker, Work>[] = [];
  private readonly idle = new Set<Opening<Worker>>();
  private readonly shared = new Set<Opening<Worker>>();
  /** Kinds of device for which older work waits. Packing more onto those would keep it waiting for ever. */
  private readonly contested = new Set<string>();
  private readonly depths = new Map<string, Map<string, number>>();

  constructor(private readonly state: PoolState<Worker, Work>) {
    for (const worker of state.workers) {
      const opening: Opening<Worker> = { worker, free: [], running: [] };
      worker.slots.forEach(({ attempt }, slot) =>
        attempt ? opening.running.push(attempt.work) : opening.free.push(slot),
      );
      if (worker.draining || opening.free.length === 0) continue;
      (opening.running.length === 0 ? this.idle : this.shared).add(opening);
    }
  }

  get full(): boolean {
    return this.idle.size + this.shared.size === 0;
  }

  /** A free device if there is one, and otherwise a place beside other trials. */
  first(work: Work): void {
    const alone = this.best(work, this.idle);
    if (alone) return this.take(work, alone, REASONS[alone.fit]);
    if (this.contested.has(work.device)) return;
    const beside = this.best(work, this.shared);
    if (!beside) return void this.contested.add(work.device);
    const trials = beside.opening.running.length + 1;
    this.take(work, beside, `its throughput has risen with each trial so far, so it gets ${trials} at once`);
  }

  second(work: Work, late: boolean): void {
    const choice = this.best(work, this.idle);
    if (!choice || (!late && choice.fit < WARM)) return;
    this.take(work, choice, late ? 'the first attempt is late' : 'the first attempt is still compiling');
  }

  warmSpares(work: Work): void {
    const holds = ({ slots }: WorkerState): boolean => slots.some(({ programs }) => programs.has(work.program));
    const cold = new Set([...this.idle].filter(({ worker }) => !holds(worker) && worker.failures === 0));
    const warming = this.state.workers.filter(
      (worker) => !holds(worker) && worker.slots.some(({ attempt }) => attempt?.work.program === work.program),
    );
    const warm = [...this.idle].filter(({ worker }) => holds(worker));
    for (let spares = warm.length + warming.length; spares < WARM_SPARES; spares++) {
      const choice = this.best(work, cold);
      if (!choice) return;
      cold.delete(choice.opening);
      this.take(work, choice, 'it is a spare, and compiles now so that it can take over at once', true);
    }
  }

  private best(work: Work, openings: Set<Opening<Worker>>): Choice<Worker> | undefined {
    const { failedOn, device } = work;
    const untriedExists =
      failedOn.size > 0 && this.state.workers.some((worker) => worker.device === device && !failedOn.has(worker));
    let best: Choice<Worker> | undefined;
    let most = -Infinity;
    for (const opening of openings) {
      const { worker, free, running } = opening;
      if (worker.device !== device || (untriedExists && failedOn.has(worker))) continue;
      if (running.length > 0 && !this.mayJoin(work, opening)) continue;
      for (const slot of free) {
        const fit = fitOf(worker, slot, work);
        const score = fit - REASONS.length * worker.failures - running.length / 100;
        if (score > most) [best, most] = [{ opening, slot, fit }, score];
      }
    }
    return best;
  }

  /** A shard is on the path of a whole step, so it has its device to itself. */
  private mayJoin(work: Work, { worker, running }: Opening<Worker>): boolean {
    const allows = ({ kind, model }: WorkState): boolean =>
      kind !== 'shard' && running.length < this.depthOf(worker.hardware, model);
    return allows(work) && running.every(allows);
  }

  private depthOf(hardware: string, model: string): number {
    const known = this.depths.get(hardware) ?? this.depths.set(hardware, new Map()).get(hardware)!;
    if (!known.has(model)) known.set(model, packingDepth(this.state.paces.get(paceKey(hardware, model))));
    return known.get(model)!;
  }

  private take(work: Work, { opening, slot }: Choice<Worker>, reason: string, rehearsal = false): void {
    this.placements.push({ work, worker: opening.worker, slot, rehearsal, reason });
    opening.free = opening.free.filter((other) => other !== slot);
    opening.running.push(work);
    this.idle.delete(opening);
    if (opening.free.length > 0) this.shared.add(opening);
    else this.shared.delete(opening);
  }
}

export function place<Worker extends WorkerState, Work extends WorkState>(
  state: PoolState<Worker, Work>,
): Placement<Worker, Work>[] {
  const round = new Round(state);
  if (round.full) return [];
  const repeatable = state.work.filter(({ attempts }) => attempts.length > 0 && attempts.length < MAX_ATTEMPTS_AT_ONCE);
  const isLate = ({ attempts }: Work): boolean => attempts.every(({ overdueAt }) => overdueAt < state.now);
  // A busy pool always has new work, so a late lease would never get a turn after it.
  for (const work of repeatable) if (work.kind === 'lease' && isLate(work)) round.second(work, true);
  const unattended = state.work.filter(({ attempts }) => attempts.length === 0);
  for (const work of inFairOrder(unattended, state.workers)) if (!round.full) round.first(work);
  for (const work of repeatable) {
    if (isLate(work) ? work.kind !== 'lease' : work.attempts.every(({ cold }) => cold)) {
      round.second(work, isLate(work));
    }
  }
  // Only programs that have been seen to work are rehearsed.
  const proven = state.work.filter(({ kind, attempts }) => kind !== 'prediction' && attempts.some(({ cold }) => !cold));
  for (const work of new Map(proven.map((work) => [work.program, work])).values()) {
    if (!round.full) round.warmSpares(work);
  }
  return round.placements;
}
