// Starts, resumes and extends sweeps, and shares the pool between them.
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { InputError } from '../../shared/errors.js';
import type { Assignment } from '../../shared/recipe/layers.js';
import type { Conductor, Cursor } from '../conductor.js';
import type { Folders } from '../folders.js';
import type { Submission } from '../requests.js';
import { newId, openData, requireNoModel, type Runs } from '../runs.js';
import { admit, type Claimant } from '../scheduler/admit.js';
import type { Services } from '../services.js';
import { isOpen, type SweepRecord, type Trial } from '../store/records.js';
import { Library } from './library.js';
import type { Node } from './nodes.js';
import { trialCount, type SweepSettings } from './spec.js';
import { Sweep } from './sweep.js';
import { TrialStages } from './trial-stages.js';
import { newTrial } from './trials.js';

/** Throws whatever can be refused from the request alone. */
export function resolveSweep({ settings, data }: Submission<SweepSettings>, folders: Folders): TrialStages {
  // As the store will give it back, so that the two compare.
  const stored = JSON.parse(JSON.stringify({ ...settings, extend: undefined }));
  const stages = new TrialStages(stored, openData(folders, folders.data(data)), folders);
  trialCount(settings.spec);
  stages.check();
  return stages;
}

const uncounted = ({ spec, ...rest }: SweepSettings): SweepSettings => ({
  ...rest,
  spec: { ...spec, search: { ...spec.search, trials: 0 } },
});

const searchOf = (settings: SweepSettings): unknown[] => [uncounted(settings).spec.search, settings.spec.space];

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
    const [path, planned] = [join(store.root, folder), trialCount(settings.spec)];
    if (store.runs.inFolder(folder)) throw new InputError(`${path} holds a run; use another --out or name`);
    const known = store.sweeps.inFolder(folder);
    if (request.settings.extend) return this.extend(known, request.settings.extend, settings.set);
    const cursor = known && this.conductor.cursorOf(known.id);
    if (cursor) {
      const going = this.going.get(known.id);
      if (!isDeepStrictEqual([uncounted(known.settings), known.data], [uncounted(settings), data.path])) {
        throw new InputError(
          `${path} holds a sweep that is going, with other settings; pause it first, or use another name`,
        );
      }
      if (going && planned > known.planned) {
        going.record.planned = planned;
        going.record.settings.spec.search.trials = settings.spec.search.trials;
        store.sweeps.put(going.record);
        going.wake();
      }
      return cursor;
    }
    if (!known) requireNoModel(store, folder);
    const [threads, device] = [request.threads ?? known?.threads, request.device ?? known?.device];
    const id = known?.id ?? newId();
    // The points stay while the search does. Each is looked at afresh, which costs nothing where its stages are trained.
    const kept = known && isDeepStrictEqual(searchOf(known.settings), searchOf(settings)) ? store.trials(id) : [];
    const again = (trial: Trial): Trial =>
      trial.state === 'cancelled'
        ? trial
        : { ...newTrial(trial.number, trial.params, trial.extends), stages: trial.stages };
    const record: SweepRecord = {
      id,
      folder,
      data: data.path,
      state: 'running',
      settings,
      planned,
      stepsTrained: 0,
      threads,
      device,
    };
    return this.start(record, stages, () => {
      store.clearTrials(id);
      for (const trial of kept) store.putTrial(id, again(trial));
    });
  }

  start(record: SweepRecord, known?: TrialStages, prepare?: () => void): Cursor {
    const { services, going, library } = this;
    const { store, folders } = services;
    const perform = async (signal: AbortSignal) => {
      const stages = known ?? new TrialStages(record.settings, openData(folders, record.data), folders);
      const sweep = new Sweep(record, stages, services, library).on('demand', this.admitSoon);
      going.set(record.id, sweep);
      return sweep.perform(signal).finally(() => {
        going.delete(record.id);
        this.admitSoon();
      });
    };
    const put = (): void => store.sweeps.put(record);
    return this.conductor.start(
      { record, put, perform, ending: (outcome) => ({ type: 'sweep', ...outcome }) },
      prepare,
    );
  }

  /** Says whether the trial was still to train. */
  cancelTrial({ id }: SweepRecord, number: number): boolean {
    const { store } = this.services;
    const sweep = this.going.get(id);
    const trial = sweep?.trials?.all[number - 1] ?? store.trial(id, number);
    if (!trial || !isOpen(trial)) return false;
    store.putTrial(id, { ...trial, state: 'cancelled' });
    sweep?.trials?.end(trial, 'cancelled');
    sweep?.wake();
    return true;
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

  private extend(stored: SweepRecord | undefined, number: number, changes: Assignment[]): Cursor {
    const { store, folders } = this.services;
    const origin = stored && store.trial(stored.id, number);
    if (!stored || !origin) throw new InputError(`--extend ${number}: this sweep has no such trial yet`);
    if (changes.length === 0) throw new InputError('--extend needs the new length, as in --set epochs=40');
    const stages = new TrialStages(stored.settings, openData(folders, stored.data), folders);
    const params = stages.extended(origin.params, changes);
    stages.check([params]);
    const sweep = this.going.get(stored.id);
    const trials = sweep?.trials?.all ?? store.trials(stored.id);
    const isNew = !trials.some((trial) => trial.extends === number && isDeepStrictEqual(trial.params, params));
    const put = (): void => void (isNew && store.putTrial(stored.id, newTrial(trials.length + 1, params, number)));
    const cursor = this.conductor.cursorOf(stored.id);
    if (!cursor) return this.start({ ...stored, stepsTrained: 0 }, stages, put);
    put();
    if (isNew) sweep?.trials?.add(params, number);
    sweep?.wake();
    return cursor;
  }

  private readonly admitSoon = (): void => {
    this.due ??= setImmediate(() => {
      this.due = undefined;
      for (const device of ['cuda', 'cpu']) {
        const workers = this.services.fleet.members.filter((member) => member.device === device && !member.draining);
        const places = workers.reduce((sum, member) => sum + member.places, 0);
        const claimants = places > 0 ? this.claimants(device) : [];
        for (const { claimant, stage, reason } of admit(
          places,
          claimants.map(({ claim }) => claim),
        )) {
          // Two sweeps may have been given the same stage.
          if (!this.library.claimed.has(stage.id)) claimants[claimant].sweep!.start(stage, reason);
        }
      }
    });
  };
}
