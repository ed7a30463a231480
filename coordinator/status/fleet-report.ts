import type { Fleet } from '../fleet/fleet.js';
import type { Pending } from '../fleet/members.js';
import type { Claimant } from '../scheduler/admit.js';
import type { Sweeps } from '../sweep/sweeps.js';
import type { FleetReport, TaskReport } from './types.js';

const taskOf = ({ owner, stage, source }: Pending, reason: string): TaskReport => ({
  owner,
  stage,
  label: source.label,
  reason,
});

/** One for each shard that is training or could start. Work that has not begun needs one to begin with. */
export function wantedWorkers(sweeps: Sweeps): FleetReport['wanted'] {
  const shardsOf = ({ training, ready }: Claimant<{ shards: number }>): number =>
    [...ready].reduce((sum, { shards }) => sum + shards, training);
  const on = (device: string): number =>
    sweeps.claimants(device).reduce((sum, { claim }) => sum + Math.max(1, shardsOf(claim)), 0);
  return { cpu: on('cpu'), cuda: on('cuda') };
}

export function fleetReport(fleet: Fleet, sweeps: Sweeps): FleetReport {
  const now = performance.now();
  const workers = fleet.members.map(({ info, places, draining, attempts }) => ({
    ...info,
    places,
    draining,
    tasks: attempts.map(({ work, reason, startedAt }) => ({
      ...taskOf(work, reason),
      seconds: (now - startedAt) / 1000,
    })),
  }));
  const kinds = new Set(fleet.members.map(({ device }) => device));
  const unattended = [...fleet.queue].filter(({ attempts }) => attempts.length === 0).reverse();
  const waiting = [...new Map(unattended.map((work) => [work.stage, work])).values()].map((work) =>
    taskOf(
      work,
      kinds.has(work.device) ? `every ${work.device} worker is busy` : `no ${work.device} worker has joined`,
    ),
  );
  return { workers, waiting, wanted: wantedWorkers(sweeps), ...fleet.tally };
}
