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

export interface SweepView {
  objective: string;
  planned: number;
  best?: number;
  stepsUnshared: number;
  /** The parameters that are searched on a logarithmic scale. */
  logarithmic: string[];
  trials: TrialRow[];
  stages: StageRow[];
}
