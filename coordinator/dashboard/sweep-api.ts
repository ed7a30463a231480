// What the server tells the page of a sweep.
import type { StageRow, State } from './api.js';

export type Figure = 'objective' | 'tuningPsds1' | 'tuningPsds2' | 'tuningF1' | 'testPsds1' | 'testPsds2';

export interface TrialRow {
  number: number;
  state: State;
  error?: string;
  params: Record<string, unknown>;
  metrics: (Record<Figure, number> & { tuningLoss?: number }) | null;
  intervals?: Record<Figure, number>;
  /** For each repeat, its stages' places in the sweep's list. */
  stages: number[][];
}

export interface SettingEffect {
  name: string;
  /** Of the outcome's variance, what this setting explains by itself, and the 5th and 95th percentiles of that. */
  share: number;
  spread: [low: number, high: number];
  /** The shape of `curve`. Values without an order are a `choice`, and an effect that chance could give is `unclear`. */
  trend: 'rising' | 'falling' | 'peak' | 'dip' | 'choice' | 'unclear';
  /** The outcome to expect at each value, over all the other settings. Choices go from the highest outcome down. */
  curve: { value: unknown; place: number; outcome: number }[];
}

/** Which settings mattered to one outcome. */
export interface Importance {
  /** The objective at the trials' end, or after so many epochs of a rung, or whether they failed. */
  outcome: 'end' | 'failure' | number;
  /** The different points that have this outcome, and how many it takes to say anything. */
  trials: number;
  needed: number;
  /** The largest first. There are none if the trials are too few, or all have the same outcome. */
  effects: SettingEffect[];
}

export interface SweepView {
  /** It changes when other settings begin a new table of trials under the same id. */
  table: string;
  objective: string;
  planned: number;
  best?: number;
  stepsUnshared: number;
  /** The parameters that are searched on a logarithmic scale, and those whose values are listed. */
  logarithmic: string[];
  listed: string[];
  trials: TrialRow[];
  stages: StageRow[];
  /** The first compares the most trials on equal terms. There are none if no setting varies. */
  importance: Importance[];
}
