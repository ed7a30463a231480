// Starts, resumes and extends sweeps, and shares the pool between them.
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { InputError } from '../../shared/errors.js';
import type { Conductor, Cursor } from '../conductor.js';
import type { Folders } from '../folders.js';
import type { Submission } from '../requests.js';
import { newId, openData, requireNoModel, type Runs } from '../runs.js';
import { admit, type Claimant } from '../scheduler/admit.js';
import type { Services } from '../services.js';
import { isOpen, type SweepRecord, type Trial } from '../store/records.js';
import { Library } from './library.js';
import type { Node } from './nodes.js';
import { isSameButForTrials, keptTrials, requeued } from './resubmission.js';
import { trialCount, type SweepSettings } from './spec.js';
import { Sweep } from './sweep.js';
import { TrialStages } from './trial-stages.js';
import { Trials } from './trials.js';

/** Throws whatever can be refused from the request alone. */
export function resolveSweep({ settings, data }: Submission<SweepSettings>, folders: Folders): TrialStages {
  // As the store will give it back, so that the two compare.
  const stored = JSON.parse(JSON.stringify({ ...settings, extend: undefined }));
  const stages = new TrialStages(stored, openData(folders, folders.data(data)), folders);
  trialCount(settings.spec);
  stages.checkSpace();
  return stages;
}

export class Sweeps {
  readonly going = new Map<string, Sweep>();
  readonly library: Library;
  private due?: NodeJS.Immediate;

  constructor(
    private readonly services: Services,
    private readonly conductor: Conductor,
    private readonly runs: Runs,
    budgetBytes: number,
  ) {
    this.library = new Library(services.store, budgetBytes);
    services.fleet.on('capacity', this.admitSoon);
  }

  submit(request: Submission<SweepSettings>, stages = resolveSweep(request, this.services.folders)): Cursor {
    const { store, folders } = this.services;
    const { settings, data } = stages;
    const folder = folders.out(join(request.out, settings.spec.name));
    const path = join(store.root, folder);
    if (store.runs.inFolder(folder)) throw new InputError(`${path} holds a run; use another --out or name`);
    const known = store.sweeps.inFolder(folder);
    const asked: SweepRecord = {
      id: known?.id ?? newId(),
      folder,
      data: data.path,
      state: 'running',
      settings,
      planned: trialCount(settings.spec),
      stepsTrained: 0,
      threads: request.threads ?? known?.threads,
      device: request.device ?? known?.device,
    };
    if (request.settings.extend) return this.extend(known, asked, request.settings.extend);
    const cursor = this.conductor.cursorOf(asked.id);
    if (cursor) {
      if (!isSameButForTrials(known!, asked)) {
        throw new InputError(
          `${path} holds a sweep that is going, with other settings; pause it first, or use another name`,
        );
      }
      this.going.get(asked.id)?.grow(asked);
      return cursor;
    }
    if (!known) requireNoModel(store, folder);
    return this.start(asked, stages, known ? keptTrials(known, asked, store.trials(known.id)) : []);
  }

  /** A sweep that failed because no trial finished tries them all again. */
  resume(record: SweepRecord): Cursor {
    const again = record.state === 'failed' && !record.best;
    return this.start(record, undefined, again ? this.services.store.trials(record.id).map(requeued) : undefined);
  }

  cancelTrial(record: SweepRecord, number: number): void {
    this.changeTrials(record, (trials) => {
      if (isOpen(trials.all[number - 1])) trials.update(trials.all[number - 1], { state: 'cancelled' });
    });
  }

  /** Each run and sweep on this kind of device. Work that has not chosen yet counts for the kind that it would take. */
  claimants(device: string): { sweep?: Sweep; claim: Claimant<Node> }[] {
    const isOn = (record: { device?: string }): boolean => (record.device ?? this.services.prefer ?? device) === device;
    const runs = [...this.runs.going.values()].filter(isOn).map(({ stages }) => {
      const { shards } = (stages.find(({ result }) => !result) ?? stages.at(-1)!).recipe;
      return { claim: { training: shards, started: 1, ready: [] } };
    });
    const sweeps = [...this.going.values()].filter(({ record }) => isOn(record));
    return [...runs, ...sweeps.map((sweep) => ({ sweep, claim: sweep.claim }))];
  }

  /** `table` replaces its trials. */
  private start(record: SweepRecord, resolved?: TrialStages, table?: Trial[]): Cursor {
    const { services, going, library } = this;
    const { store } = services;
    const perform = async (signal: AbortSignal) => {
      const stages = resolved ?? this.stagesOf(record);
      const sweep = new Sweep(record, stages, services, library).on('demand', this.admitSoon);
      going.set(record.id, sweep);
      return sweep.perform(signal).finally(() => {
        going.delete(record.id);
        this.admitSoon();
      });
    };
    const put = (): void => store.sweeps.put(record);
    return this.conductor.start({ record, put, perform, ending: (outcome) => ({ type: 'sweep', ...outcome }) }, () => {
      if (table) store.clearTrials(record.id);
      for (const trial of table ?? []) store.putTrial(record.id, trial);
    });
  }

  private stagesOf({ settings, data }: SweepRecord): TrialStages {
    const { folders } = this.services;
    return new TrialStages(settings, openData(folders, data), folders);
  }

  /** Whether or not the sweep is going. */
  private changeTrials(record: SweepRecord, change: (trials: Trials) => void): void {
    const sweep = this.going.get(record.id);
    const trials = sweep?.trials ?? new Trials(this.services.store, record, this.library);
    change(trials);
    sweep?.wake();
    trials.save();
  }

  private extend(known: SweepRecord | undefined, { settings, data, device }: SweepRecord, number: number): Cursor {
    const origin = known && this.services.store.trial(known.id, number);
    if (!known || !origin) throw new InputError(`--extend ${number}: this sweep has no such trial yet`);
    const record = { ...known, data, device, stepsTrained: 0 };
    const stages = this.stagesOf(record);
    const params = stages.extended(origin.params, settings.set);
    stages.checked(params);
    this.changeTrials(known, (trials) => {
      const isAsked = (trial: Trial): boolean =>
        trial.extends === number && isDeepStrictEqual(trial.params, params) && (isOpen(trial) || !!trial.metrics);
      if (!trials.all.some(isAsked)) trials.add(params, number);
    });
    return this.conductor.cursorOf(known.id) ?? this.start(record, stages);
  }

  private readonly admitSoon = (): void => {
    this.due ??= setImmediate(() => {
      this.due = undefined;
      for (const device of ['cuda', 'cpu']) {
        const workers = this.services.fleet.members.filter((member) => member.device === device && !member.draining);
        const places = workers.reduce((sum, member) => sum + member.places, 0);
        const claimants = places > 0 ? this.claimants(device) : [];
        const claims = claimants.map(({ claim }) => claim);
        for (const { claimant, stage, reason } of admit(places, claims)) {
          // Two sweeps may have been given the same stage.
          if (!this.library.claimed.has(stage.id)) claimants[claimant].sweep!.start(stage, reason);
        }
      }
    });
  };
}
