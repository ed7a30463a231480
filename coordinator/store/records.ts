// What the store keeps, as JSON.
import type { Device } from '../../shared/engine/devices.js';
import type { Stage } from '../../shared/recipe/stages.js';
import type { Halt, StageResult } from '../events/types.js';
import type { Params } from '../search/space.js';
import type { SweepSettings } from '../sweep/spec.js';

/** Holds a folder for each stage that sweeps have trained, named by its id. */
export const SHARED_STAGES = 'shared-stages';

export type WorkState = 'running' | 'finished' | 'failed' | Halt;

/** What a run and a sweep have in common. */
export interface WorkRecord {
  id: string;
  /** Relative to the store's folder. */
  folder: string;
  data: string;
  /** A restarted coordinator goes on with what is `running` or `stopped`. */
  state: WorkState;
  error?: string;
  /** Fixed from the first step. */
  threads?: number;
  device?: Device['kind'];
}

/** What a stage needs, besides a checkpoint's tensors, to go on from it. */
export interface Progress {
  step: number;
  secondsPerStep: number;
  /** Over the steps of the unfinished epoch. */
  lossSums: number[];
  best?: { step: number; objective: number };
}

export interface StageRecord extends Stage {
  /** For a shared stage, which lies outside its run's folder. Relative to the store's. */
  folder?: string;
  dataFingerprint?: string;
  steps?: number;
  progress?: Progress;
  result?: StageResult;
}

export interface RunRecord extends WorkRecord {
  stages: StageRecord[];
  /** It is a shared stage's own run. That stage is the last, and those before it have runs of their own. */
  shared?: boolean;
}

export interface SweepRecord extends WorkRecord {
  settings: SweepSettings;
  /** The trials that its search is to have. */
  planned: number;
  /** Since it was last submitted. */
  stepsTrained: number;
  /** The number of its best trial so far. */
  best?: number;
}

/** Of the weights that a stage's model uses. Only the tuning split's figures can be an objective. */
export interface Metrics {
  tuningPsds1: number;
  tuningPsds2: number;
  tuningF1: number;
  testPsds1: number;
  testPsds2: number;
}

export type TrialMetrics = { objective: number } & Metrics;

/** The summary of a stage that any trial of any sweep may rest on. Its run has the same id. */
export interface SharedStage {
  id: string;
  /** In the recipe of the first trial that needed it. */
  name: string;
  /** Equal for stages that differ only in length, so that the longer one can go on from the shorter. */
  lineage: string;
  /** The stage that it continues, or else its teacher's. */
  after?: string;
  state: 'waiting' | 'training' | 'finished' | 'failed';
  /** Why the scheduler started it. */
  reason?: string;
  error?: string;
  /** That of its last checkpoint, and so 0 once the disk budget has taken them. */
  step: number;
  steps: number;
  checkpointBytes: number;
  metrics?: Metrics;
  weightsSha256?: string;
}

export interface Trial {
  /** From 1. */
  number: number;
  /** The trial that this one trains for longer. Such a trial is no part of the search. */
  extends?: number;
  params: Params;
  /** `pruned` is stopped early, with the metrics of the rung that it had reached. */
  state: 'queued' | 'running' | 'finished' | 'pruned' | 'failed' | 'cancelled';
  error?: string;
  /** The objective at each rung of early stopping that it has reached, and how many of those it has passed. */
  rungs: number[];
  passed: number;
  /** For each repeat, its stages' ids in order. */
  stages: string[][];
  /** The means over the repeats, and the half-widths of their 95 % intervals. */
  metrics: TrialMetrics | null;
  intervals?: TrialMetrics;
}

export const isOpen = ({ state }: Trial): boolean => state === 'queued' || state === 'running';
