// A sweep's table of trials, and what of it the store has yet to hear.
import type { EventBody } from '../events/types.js';
import type { Params } from '../search/space.js';
import { isOpen, type SweepRecord, type Trial } from '../store/records.js';
import type { Store } from '../store/store.js';
import type { Library } from './library.js';

/** For a trial that is looked at afresh, which costs nothing where its stages are trained. */
export const unscored = (): Pick<Trial, 'rungs' | 'passed' | 'metrics' | 'intervals' | 'error'> => ({
  rungs: [],
  passed: 0,
  metrics: null,
  intervals: undefined,
  error: undefined,
});

/** The earlier of two equal trials is the best, whichever ended first. */
function isBetter(trial: Trial, best?: Trial): boolean {
  if (trial.state !== 'finished') return false;
  return !best || (trial.metrics!.objective - best.metrics!.objective || best.number - trial.number) > 0;
}

export class Trials {
  readonly all: Trial[];
  /** Each with the state that the store has for it. */
  private readonly unsaved = new Map<Trial, Trial['state']>();

  constructor(
    private readonly store: Store,
    private readonly record: SweepRecord,
    private readonly library: Library,
  ) {
    this.all = store.trials(record.id);
  }

  private get best(): Trial | undefined {
    return this.all[(this.record.best ?? 0) - 1];
  }

  get standing(): { trials: number; ended: number; leader?: { trial: number; objective: number } } {
    const { all, best } = this;
    return {
      trials: this.record.planned + all.filter((trial) => trial.extends).length,
      ended: all.filter((trial) => !isOpen(trial)).length,
      leader: best && { trial: best.number, objective: best.metrics!.objective },
    };
  }

  add(params: Params, origin?: number): Trial {
    const number = this.all.length + 1;
    const trial: Trial = { number, extends: origin, params, state: 'queued', stages: [], ...unscored() };
    this.all.push(trial);
    this.unsaved.set(trial, trial.state);
    return trial;
  }

  update(trial: Trial, changes: Partial<Trial>): void {
    if (!this.unsaved.has(trial)) this.unsaved.set(trial, trial.state);
    Object.assign(trial, changes);
    if (isBetter(trial, this.best)) this.record.best = trial.number;
  }

  forgetScores(): void {
    this.record.best = undefined;
    for (const trial of this.all) {
      this.update(trial, { ...unscored(), state: trial.state === 'cancelled' ? 'cancelled' : 'queued' });
    }
  }

  save(): void {
    const { store, record, library, unsaved } = this;
    if (unsaved.size === 0) return;
    const trials = [...unsaved.keys()];
    const events = trials
      .filter((trial) => trial.state !== unsaved.get(trial) && trial.state !== 'queued')
      .map(({ number: trial, state, params, metrics, error }): EventBody => {
        return { type: 'trial', trial, state, params, metrics, error };
      });
    const write = (): void => {
      store.sweeps.put(record);
      for (const trial of trials) store.putTrial(record.id, trial);
      for (const id of new Set(trials.flatMap(({ stages }) => stages.flat()))) store.stages.put(library.byId(id));
    };
    store.commit(record.id, write, events);
    unsaved.clear();
  }
}
