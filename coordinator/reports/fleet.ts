// What the workers are doing, and how many there is work for.
import type { BusyReport } from '../fleet/busy.js';
import type { Fleet, Tally } from '../fleet/fleet.js';
import { placesFor, type Claimant } from '../fleet/scheduler/admit.js';
import { nameOf } from '../fleet/scheduler/sharding.js';
import { suits, type Pool } from '../fleet/scheduler/state.js';
import type { PendingTask, WorkerInfo } from '../fleet/workers.js';
import type { Jobs } from '../jobs/steering.js';
import type { Sweeps } from '../jobs/sweeps.js';

export interface TaskReport {
  /** The id of its job, and the stage's name and run. */
  owner: string;
  stage: string;
  label: string;
  /** The scheduler's. */
  reason: string;
  /** Only where this stands for a job's next stage: the job's stages that are under way. `stage` is then its folder. */
  underWay?: number;
}

export interface FleetReport extends Tally {
  workers: (WorkerInfo & { places: number; draining: boolean; tasks: (TaskReport & { seconds: number })[] })[];
  /** Each stage's oldest task that no worker has, and each job whose next stage cannot begin. */
  waiting: TaskReport[];
  /** How each stage of several shards computes them, such as "as replicas on 2 GPUs". */
  sharded: Omit<TaskReport, 'owner'>[];
  /** The workers of each kind that there is work for. */
  wanted: Record<'cpu' | 'cuda', number>;
}

export interface FleetHistory extends FleetReport {
  busy?: BusyReport;
}

type Coordinated = Jobs & { fleet: Fleet };

const taskOf = ({ owner, stage, source }: PendingTask, reason: string): TaskReport => ({
  owner,
  stage,
  label: source.label,
  reason,
});

/** One for each place of a stage that is training or could start. A job that has not begun needs one to begin with. */
export function wantedWorkers(sweeps: Sweeps): FleetReport['wanted'] {
  const shardsOf = ({ training, ready, mostPlaces }: Claimant<{ shards: number }>): number =>
    [...ready].reduce((sum, stage) => sum + placesFor(stage, mostPlaces), training);
  const on = (device: string): number =>
    sweeps.claimants(device).reduce((sum, { claim }) => sum + Math.max(1, shardsOf(claim)), 0);
  return { cpu: on('cpu'), cuda: on('cuda') };
}

/** Why no worker could take such work, if none could. Without a `device`, either kind will do. */
function lackOf({ workers }: Fleet, device: string | undefined, pool?: Pool): string | undefined {
  const fit = workers.filter((worker) => suits(worker, { device: device ?? worker.device, pool }));
  const kind = [pool?.hardwareClass ?? device, 'worker'].filter(Boolean).join(' ');
  if (fit.length === 0) return `no ${kind} has joined`;
  return fit.every(({ draining }) => draining) ? `every ${kind} is leaving` : undefined;
}

/** A job has no task until a worker has joined, and a sweep begins no stage until there is a place for it. */
function notBegun({ fleet, supervisor, runs, sweeps }: Coordinated, queued: Set<string>): TaskReport[] {
  return [...runs.active.values(), ...sweeps.active.values()].flatMap((job) => {
    const { record } = job;
    const lack = lackOf(fleet, record.device ?? supervisor.prefer, record);
    const { ready = [], started = 0 } = !lack && 'claim' in job ? job.claim(Infinity) : {};
    const [next] = ready;
    if (lack ? queued.has(record.id) : !next) return [];
    const reason = lack ?? 'the workers have no place for another stage';
    return { owner: record.id, stage: record.folder, label: 'its next stage', reason, underWay: started };
  });
}

export function fleetReport(coordinator: Coordinated): FleetReport {
  const { fleet, sweeps } = coordinator;
  const now = performance.now();
  const workers = fleet.workers.map(({ info, places, draining, attempts }) => ({
    ...info,
    places,
    draining,
    tasks: attempts.map(({ task, reason, startedAt }) => ({
      ...taskOf(task, reason),
      seconds: (now - startedAt) / 1000,
    })),
  }));
  const unattended = [...fleet.queue].filter(({ attempts }) => attempts.length === 0).reverse();
  const waiting = [...new Map(unattended.map((task) => [task.stage, task])).values()].map((task) => {
    const { until, streak } = task.backOff;
    if (until > now) return taskOf(task, `it has lost its worker ${streak} times in a row, and lets others go first`);
    const kind = task.pool?.hardwareClass ?? task.device;
    return taskOf(task, lackOf(fleet, task.device, task.pool) ?? `every ${kind} worker is busy`);
  });
  waiting.push(...notBegun(coordinator, new Set(waiting.map(({ owner }) => owner))));
  const sharded = [...fleet.arranged].map(([stage, how]) => ({ stage, label: nameOf(how), reason: how.reason }));
  return { workers, waiting, sharded, wanted: wantedWorkers(sweeps), ...fleet.tally };
}

/** With each device's busy times, if `busySeconds` says over how long. */
export const fleetHistory = (coordinator: Coordinated, busySeconds?: number): FleetHistory => ({
  ...fleetReport(coordinator),
  busy: busySeconds ? coordinator.fleet.busy.report(busySeconds, performance.now()) : undefined,
});
