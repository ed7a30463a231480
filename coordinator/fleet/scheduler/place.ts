// Decides which lane does which task.
import { paceKey, packingDepth } from './packing.js';
import { isLate, machinesOf, suits, usesDevice, type PoolState, type QueuedTask, type WorkerState } from './state.js';

/** Idle workers that are kept compiled for each program, so that a loss costs no wait. */
const WARM_SPARES = 2;
const MAX_ATTEMPTS_AT_ONCE = 3;

export interface Placement<Worker, Task> {
  task: Task;
  worker: Worker;
  lane: number;
  /** The other GPUs of a lease of replicas. It takes a lane of each. */
  peers?: { worker: Worker; lane: number }[];
  /** Its reply is thrown away: it only makes the executor compile. */
  warmup: boolean;
  reason: string;
}

/** A worker with a free lane, and what it runs once this round's placements are made. */
interface Opening<Worker> {
  worker: Worker;
  free: number[];
  /** The tasks that use its device. */
  running: QueuedTask[];
}

interface Choice<Worker> {
  opening: Opening<Worker>;
  lane: number;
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

function fitOf({ lanes, features }: WorkerState, lane: number, task: QueuedTask): number {
  const warm = lanes[lane].programs.has(task.program);
  if (warm && lanes[lane].stage === task.stage) return 4;
  return (warm ? WARM : 0) + (features.has(task.features) ? 1 : 0);
}

/** A lane that has trained holds the training features. An evaluation beside it leaves it to the next trial. */
const isBetterLeased = ({ lanes }: WorkerState, lane: number): boolean =>
  lanes.length > 1 && [...lanes[lane].programs].some((program) => program.startsWith('lease '));

/** Each owner's oldest task in turn, beginning with the owners that have the fewest lanes. */
function inFairOrder<Task extends QueuedTask>(waiting: Task[], workers: readonly WorkerState[]): Task[] {
  const held = new Map<string, number>();
  const take = ({ owner }: QueuedTask): number => held.set(owner, (held.get(owner) ?? 0) + 1).get(owner)!;
  for (const { lanes } of workers) for (const { attempt } of lanes) if (attempt) take(attempt.task);
  const turns = waiting.map((task) => ({ task, turn: take(task) }));
  return turns.sort((a, b) => a.turn - b.turn).map(({ task }) => task);
}

class Round<Worker extends WorkerState, Task extends QueuedTask> {
  readonly placements: Placement<Worker, Task>[] = [];
  private readonly idle = new Set<Opening<Worker>>();
  private readonly shared = new Set<Opening<Worker>>();
  /** Kinds of device, and hardware classes, for which an older task waits. Packing more onto those would keep it waiting for ever. */
  private readonly contested = new Set<string>();
  private readonly depths = new Map<string, Map<string, number>>();

  constructor(private readonly state: PoolState<Worker, Task>) {
    for (const worker of state.workers) {
      const opening: Opening<Worker> = { worker, free: [], running: [] };
      worker.lanes.forEach(({ attempt }, lane) => {
        if (!attempt) opening.free.push(lane);
        else if (usesDevice(attempt)) opening.running.push(attempt.task);
      });
      if (worker.draining || opening.free.length === 0) continue;
      (opening.running.length === 0 ? this.idle : this.shared).add(opening);
    }
  }

  get full(): boolean {
    return this.idle.size + this.shared.size === 0;
  }

  /** A free device if there is one, and otherwise a place beside other trials. */
  first(task: Task): void {
    if (task.replicas) return this.replicate(task, task.replicas);
    const alone = this.best(task, this.idle);
    if (alone) return this.take(task, alone, REASONS[alone.fit]);
    const wanted = task.pool?.hardwareClass ?? task.device;
    if (this.contested.has(wanted)) return;
    const beside = this.best(task, this.shared);
    if (!beside) return void this.contested.add(wanted);
    const trials = beside.opening.running.length + 1;
    this.take(task, beside, `its throughput has risen with each trial so far, so it gets ${trials} at once`);
  }

  second(task: Task, late: boolean): void {
    const choice = this.best(task, this.idle);
    if (!choice || (!late && choice.fit < WARM)) return;
    this.take(task, choice, late ? 'the first attempt is late' : 'the first attempt is still compiling');
  }

  warmSpares(task: Task): void {
    const holds = ({ lanes }: WorkerState): boolean => lanes.some(({ programs }) => programs.has(task.program));
    const cold = new Set([...this.idle].filter(({ worker }) => !holds(worker) && worker.failures === 0));
    const warming = this.state.workers.filter(
      (worker) => !holds(worker) && worker.lanes.some(({ attempt }) => attempt?.task.program === task.program),
    );
    const warm = [...this.idle].filter(({ worker }) => holds(worker));
    for (let spares = warm.length + warming.length; spares < WARM_SPARES; spares++) {
      const choice = this.best(task, cold);
      if (!choice) return;
      cold.delete(choice.opening);
      this.take(task, choice, 'it is a spare, and compiles now so that it can take over at once', true);
    }
  }

  /** On the machine with the fewest idle GPUs that has enough. */
  private replicate(task: Task, count: number): void {
    const idle = [...this.idle].filter(({ worker }) => suits(worker, task));
    const roomy = machinesOf(idle, ({ worker }) => worker).filter(({ length }) => length >= count);
    const [gpus] = roomy.sort((a, b) => a.length - b.length);
    if (!gpus) return;
    const [first, ...others] = gpus.sort((a, b) => a.worker.failures - b.worker.failures).slice(0, count);
    const peers = others.map(({ worker, free }) => ({ worker, lane: free[0] }));
    const reason = `${count} GPUs of its machine are free`;
    this.placements.push({ task, worker: first.worker, lane: first.free[0], peers, warmup: false, reason });
    for (const opening of [first, ...others]) this.idle.delete(opening);
  }

  private best(task: Task, openings: Set<Opening<Worker>>): Choice<Worker> | undefined {
    const { failedOn } = task;
    const untriedExists =
      failedOn.size > 0 && this.state.workers.some((worker) => suits(worker, task) && !failedOn.has(worker));
    let best: Choice<Worker> | undefined;
    let most = -Infinity;
    for (const opening of openings) {
      const { worker, free, running } = opening;
      if (!suits(worker, task) || (untriedExists && failedOn.has(worker))) continue;
      // A free lane may still be sending this very shard's result.
      if (task.kind === 'shard' && task.attempts.some((attempt) => attempt.worker === worker)) continue;
      const isContested = this.contested.has(worker.device) || this.contested.has(worker.hardwareClass);
      if (running.length > 0 && (isContested || !this.mayJoin(task, opening))) continue;
      for (const lane of free) {
        const fit = fitOf(worker, lane, task);
        const penalty = worker.failures + Number(task.kind === 'evaluation' && isBetterLeased(worker, lane));
        const score = fit - REASONS.length * penalty - running.length / 100;
        if (score > most) [best, most] = [{ opening, lane, fit }, score];
      }
    }
    return best;
  }

  /** A shard is on the path of a whole step, so it has its device to itself, as a replica does. */
  private mayJoin(task: Task, { worker, running }: Opening<Worker>): boolean {
    const allows = ({ kind, model, backOff, replicas }: QueuedTask): boolean =>
      kind !== 'shard' && !replicas && !backOff?.isSuspect && running.length < this.depthOf(worker.hardware, model);
    return allows(task) && running.every(allows);
  }

  private depthOf(hardware: string, model: string): number {
    const known = this.depths.get(hardware) ?? this.depths.set(hardware, new Map()).get(hardware)!;
    if (!known.has(model)) known.set(model, packingDepth(this.state.paces.get(paceKey(hardware, model))));
    return known.get(model)!;
  }

  private take(task: Task, { opening, lane }: Choice<Worker>, reason: string, warmup = false): void {
    this.placements.push({ task, worker: opening.worker, lane, warmup, reason });
    opening.free = opening.free.filter((other) => other !== lane);
    opening.running.push(task);
    this.idle.delete(opening);
    if (opening.free.length > 0) this.shared.add(opening);
    else this.shared.delete(opening);
  }
}

export function place<Worker extends WorkerState, Task extends QueuedTask>(
  state: PoolState<Worker, Task>,
): Placement<Worker, Task>[] {
  const round = new Round(state);
  if (round.full) return [];
  const repeatable = state.tasks.filter(
    ({ attempts, replicas }) => !replicas && attempts.length > 0 && attempts.length < MAX_ATTEMPTS_AT_ONCE,
  );
  const late = (task: Task): boolean => isLate(task, state.now);
  // A busy pool always has new tasks, so a late lease would never get a turn after it.
  for (const task of repeatable) if (task.kind === 'lease' && late(task)) round.second(task, true);
  const unattended = state.tasks.filter(({ attempts }) => attempts.length === 0);
  for (const task of inFairOrder(unattended, state.workers)) if (!round.full) round.first(task);
  for (const task of repeatable) {
    if (late(task) ? task.kind !== 'lease' : !task.backOff?.isSuspect && task.attempts.every(({ cold }) => cold)) {
      round.second(task, late(task));
    }
  }
  // Only programs that have been seen to work are warmed up.
  const proven = state.tasks.filter(
    ({ kind, attempts, backOff, replicas }) =>
      (kind === 'lease' || kind === 'shard') && !replicas && !backOff?.isSuspect && attempts.some(({ cold }) => !cold),
  );
  for (const task of new Map(proven.map((task) => [task.program, task])).values()) {
    if (!round.full) round.warmSpares(task);
  }
  return round.placements;
}
