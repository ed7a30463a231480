// What Prometheus reads. No user's text is in it, since its port has no token.
import { Counter, Gauge, Registry } from 'prom-client';
import type { Fleet } from '../fleet/fleet.js';
import type { Jobs } from '../jobs/steering.js';
import { shownStates } from '../sweep/results.js';
import { wantedWorkers } from './fleet.js';

export function coordinatorMetrics({ fleet, runs, sweeps }: Jobs & { fleet: Fleet }): Registry {
  const registry = new Registry();

  /** `read` gives the value, or one for each value of the label. */
  function add(
    Kind: typeof Gauge | typeof Counter,
    name: string,
    help: string,
    read: () => number | Record<string, number>,
    label?: string,
  ): void {
    const metric: Gauge | Counter = new Kind({
      name: `sedfleet_${name}`,
      help,
      labelNames: label ? [label] : [],
      registers: [registry],
      collect() {
        const values = read();
        metric.reset();
        if (typeof values === 'number') return metric.inc(values);
        for (const [key, value] of Object.entries(values)) metric.inc({ [label!]: key }, value);
      },
    });
  }

  const on = (device: string): number => fleet.workers.filter((worker) => worker.device === device).length;
  const trials = (): Record<string, number> => {
    const counts = { queued: 0, running: 0, finished: 0, pruned: 0, failed: 0, cancelled: 0 };
    const stateOf = shownStates(sweeps.cache.stages.values());
    for (const sweep of sweeps.active.values()) for (const trial of sweep.trials.all) counts[stateOf(trial)]++;
    return counts;
  };
  const { tally } = fleet;
  add(Gauge, 'workers', 'Devices in the fleet', () => ({ cpu: on('cpu'), cuda: on('cuda') }), 'device');
  add(Gauge, 'workers_wanted', 'Devices that there is work for', () => wantedWorkers(sweeps), 'device');
  add(
    Gauge,
    'workers_busy',
    'Devices with a task',
    () => fleet.workers.filter(({ attempts }) => attempts.length > 0).length,
  );
  add(Gauge, 'work_going', 'Active jobs', () => ({ run: runs.active.size, sweep: sweeps.active.size }), 'kind');
  add(Gauge, 'trials', 'Trials of the active sweeps', trials, 'state');
  add(
    Gauge,
    'tasks_waiting',
    'Tasks that no worker has',
    () => [...fleet.queue].filter(({ attempts }) => attempts.length === 0).length,
  );
  add(Gauge, 'checkpoint_bytes', "The size of sweeps' checkpoints", () => sweeps.cache.checkpointBytes);
  add(Counter, 'steps_total', 'Training steps that workers have done and that were kept', () => tally.steps);
  add(
    Counter,
    'worker_seconds_total',
    "Workers' time on tasks",
    () => ({ useful: tally.usefulSeconds, wasted: tally.wastedSeconds }),
    'outcome',
  );
  return registry;
}
