// Starts, resumes and extends sweeps, and shares the pool between them.
import { join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import type { Device } from '../../shared/runtime/devices.js';
import { InputError } from '../../shared/util/errors.js';
import type { Fleet } from '../fleet/fleet.js';
import { admit, placesFor, type Claimant } from '../fleet/scheduler/admit.js';
import { mostDevices } from '../fleet/scheduler/sharding.js';
import type { StageCache } from '../stage/cache.js';
import { DataSource } from '../stage/data.js';
import type { StageNode } from '../stage/hasher.js';
import type { Folders } from '../store/folders.js';
import { isOpen, type JobSummary, type SweepRecord, type SweepSettings, type Trial } from '../store/records.js';
import type { Store } from '../store/store.js';
import { keepEarlierResults } from '../sweep/results.js';
import { refuseSearched, trialCount } from '../sweep/spec.js';
import { Sweep } from '../sweep/sweep.js';
import { TrialStages } from '../sweep/trial-stages.js';
import { requeued, Trials } from '../sweep/trials.js';
import type { Runs } from './runs.js';
import { decide, shardingOf, type Submission } from './submission.js';
import type { Cursor, JobSupervisor } from './supervisor.js';
import { changesTo, type Asked } from './sweep-changes.js';

function trialStagesOf({ settings, data }: Submission<SweepSettings>, folders: Folders): TrialStages {
  // As the store will give it back, so that the two compare.
  const stored = JSON.parse(JSON.stringify({ ...settings, extend: undefined }));
  const stages = new TrialStages(stored, DataSource.open(folders.data(data), folders), folders);
  trialCount(settings.spec);
  return stages;
}

/** Throws whatever can be refused from the request alone. */
export function resolveSweep(request: Submission<SweepSettings>, folders: Folders): TrialStages {
  const stages = trialStagesOf(request, folders);
  stages.checkSpace();
  return stages;
}

/** The trials that a sweep of `planned` trials keeps, to be looked at afresh. */
function keptTrials(trials: Trial[], planned: number): Trial[] {
  const firstSurplus = trials.filter((trial) => !trial.extends).at(planned);
  return trials
    .slice(0, firstSurplus && firstSurplus.number - 1)
    .map((trial) => (trial.state === 'cancelled' ? trial : requeued(trial)));
}

export class Sweeps {
  readonly active = new Map<string, Sweep>();
  private due?: NodeJS.Immediate;

  constructor(
    private readonly store: Store,
    private readonly fleet: Fleet,
    private readonly device: Device,
    private readonly folders: Folders,
    private readonly supervisor: JobSupervisor,
    private readonly runs: Runs,
    readonly cache: StageCache,
  ) {
    fleet.on('capacity', this.admitSoon);
  }

  /** `resolveSweep`, for a coordinator that has others to serve meanwhile. */
  async resolve(request: Submission<SweepSettings>): Promise<TrialStages> {
    const { signal } = this.supervisor.stopping;
    const stages = trialStagesOf(request, this.folders);
    for (const params of stages.testPoints()) {
      await stages.traced(params, signal);
      await nextTurn();
      signal.throwIfAborted();
    }
    return stages;
  }

  submit(request: Submission<SweepSettings>, stages = resolveSweep(request, this.folders)): Cursor {
    const { store, folders, supervisor } = this;
    const { settings } = stages;
    const folder = folders.out(join(request.out, settings.spec.name));
    const [mixedHardware, sharding] = [request.mixedHardware || undefined, shardingOf(request)];
    const asked = { kind: 'sweep' as const, folder, settings, data: stages.data.path, mixedHardware, sharding };
    if (request.settings.extend) return this.extend(asked, request.settings.extend, request.device);
    const decision = decide(store, supervisor.isActive, asked, (known: SweepRecord) => changesTo(known, asked));
    const { known } = decision;
    // A sweep goes on under the settings that it began with, whichever release accepted them.
    const accepted = decision.action === 'begin' ? [] : known!.settings.set;
    refuseSearched(
      settings.set.filter((one) => !accepted.some((old) => isDeepStrictEqual(old, one))),
      settings.spec,
    );
    const { id, recipeVersion } = decision.action === 'begin' ? decision.fresh : decision.known;
    const record: SweepRecord = {
      ...{ id, ...asked, recipeVersion },
      state: 'running',
      planned: trialCount(settings.spec),
      stepsTrained: 0,
      threads: request.threads ?? known?.threads,
      device: request.device ?? known?.device,
    };
    if (decision.action === 'continue' && record.device === known!.device) {
      Object.assign(record, { hardwareClass: known!.hardwareClass, firstClasses: known!.firstClasses });
    }
    if (decision.action === 'join') {
      this.active.get(id)?.grow(record);
      return supervisor.cursorOf(id)!;
    }
    if (decision.action === 'continue') {
      return this.start(record, stages.data, keptTrials(store.trials.all(id), record.planned));
    }
    const earlier = known && keepEarlierResults(store, known);
    if (!earlier) return this.start(record, stages.data, []);
    const changes = changesTo(known, asked).breaking.join('; ');
    const note = `Other settings (${changes}) begin a new table of trials. The earlier one is kept in ${earlier}`;
    return this.start(record, stages.data, [], [note]);
  }

  /** A sweep that failed because no trial finished tries them all again. */
  resume(record: SweepRecord): Cursor {
    const again = record.state === 'failed' && !record.best;
    return this.start(record, undefined, again ? this.store.trials.all(record.id).map(requeued) : undefined);
  }

  cancelTrial(record: SweepRecord, number: number): void {
    this.changeTrials(record, (trials) => {
      if (isOpen(trials.all[number - 1])) trials.update(trials.all[number - 1], { state: 'cancelled' });
    });
  }

  /** Each job on this kind of device. One that has not chosen yet counts for the kind that it would take. */
  claimants(device: string): { sweep?: Sweep; hardwareClass?: string; claim: Claimant<StageNode> }[] {
    const isOn = ({ record }: { record: { device?: string } }): boolean =>
      (record.device ?? this.supervisor.prefer ?? device) === device;
    const [runs, sweeps] = [[...this.runs.active.values()].filter(isOn), [...this.active.values()].filter(isOn)];
    const most = (pool: JobSummary): number =>
      mostDevices({ device, pool, coordinatorDevice: this.device.kind }, this.fleet.workers);
    return [
      ...runs.map(({ record, shards }) => ({
        hardwareClass: record.hardwareClass,
        claim: { training: placesFor({ shards }, most(record)), started: 1, ready: [] },
      })),
      ...sweeps.map((sweep) => ({
        sweep,
        hardwareClass: sweep.record.hardwareClass,
        claim: sweep.claim(most(sweep.record)),
      })),
    ];
  }

  /** `table` replaces its trials. */
  private start(record: SweepRecord, data?: DataSource, table?: Trial[], notes: string[] = []): Cursor {
    const { store, fleet, device, supervisor, active, cache } = this;
    const run = async (signal: AbortSignal) => {
      const stages = this.stagesOf(record, data);
      const sweep = new Sweep(store, fleet, device, cache, record, stages);
      active.set(record.id, sweep.on('demand', this.admitSoon));
      try {
        return await sweep.run(() => supervisor.hardwareOf(record, signal), notes, signal);
      } finally {
        stages.data.hold.release();
        active.delete(record.id);
        this.admitSoon();
      }
    };
    return supervisor.start({ record, run, prepare: () => table && store.trials.replace(record.id, table) });
  }

  private stagesOf(record: SweepRecord, data = DataSource.open(record.data, this.folders)): TrialStages {
    return new TrialStages(record.settings, data, this.folders, record.recipeVersion);
  }

  /** Whether or not the sweep is active. */
  private changeTrials(record: SweepRecord, change: (trials: Trials) => void): void {
    const sweep = this.active.get(record.id);
    const trials = sweep?.trials ?? new Trials(this.store, record, this.cache);
    change(trials);
    sweep?.wake();
    trials.save();
  }

  private extend(
    { folder, settings, data }: Asked & { folder: string },
    number: number,
    device?: Device['kind'],
  ): Cursor {
    const known = this.store.jobs.inFolder(folder);
    const origin = known && this.store.trials.get(known.id, number);
    if (known?.kind !== 'sweep' || !origin) {
      throw new InputError(`--extend ${number}: this sweep has no such trial yet`);
    }
    const record = { ...known, data, device: device ?? known.device, stepsTrained: 0 };
    if (record.device !== known.device) record.firstClasses = undefined;
    const stages = this.stagesOf(record);
    const params = stages.extended(origin.params, settings.set);
    stages.checked(params);
    this.changeTrials(known, (trials) => {
      const isAsked = (trial: Trial): boolean =>
        trial.extends === number && isDeepStrictEqual(trial.params, params) && (isOpen(trial) || !!trial.metrics);
      if (!trials.all.some(isAsked)) trials.add(params, number);
    });
    return this.supervisor.cursorOf(known.id) ?? this.start(record, stages.data);
  }

  private readonly admitSoon = (): void => {
    this.due ??= setImmediate(() => {
      this.due = undefined;
      for (const device of ['cuda', 'cpu']) {
        const workers = this.fleet.workers.filter((worker) => worker.device === device && !worker.draining);
        const claimants = workers.length > 0 ? this.claimants(device) : [];
        const classes = new Set(claimants.map(({ hardwareClass }) => hardwareClass));
        // A job that takes any class competes with all the others.
        for (const name of classes.has(undefined) ? [undefined] : classes) {
          const isIn = ({ hardwareClass }: { hardwareClass?: string }): boolean => !name || hardwareClass === name;
          this.admitTo(workers.filter(isIn), claimants.filter(isIn));
        }
      }
    });
  };

  private admitTo(workers: { places: number }[], claimants: ReturnType<Sweeps['claimants']>): void {
    const places = workers.reduce((sum, worker) => sum + worker.places, 0);
    const claims = claimants.map(({ claim }) => claim);
    for (const { claimant, stage, reason } of admit(places, claims)) {
      // Two sweeps may have been given the same stage.
      if (!this.cache.claimed.has(stage.id)) claimants[claimant].sweep!.start(stage, reason);
    }
  }
}
