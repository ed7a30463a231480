// What `status --json` and `sweep --json` print. docs/sweeps.md describes each field.
import type { StageResult } from '../events/types.js';
import type { Tally } from '../fleet/fleet.js';
import type { WorkerInfo } from '../fleet/members.js';
import type { SharedStage, Trial, WorkRecord } from '../store/records.js';

export interface TrialReport extends Trial {
  /** Those of its first repeat, once it has scores. */
  model?: string;
  weightsSha256?: string;
}

export interface SweepReport extends WorkRecord {
  name: string;
  objective: string;
  /** How many trials it will have, of which TPE's later ones are not in `trials` until they are chosen. */
  planned: number;
  trials: TrialReport[];
  best: TrialReport | null;
  stages: SharedStage[];
  stepsTrained: number;
  /** What its trials would have taken so far as separate runs. */
  stepsUnshared: number;
}

export interface RunReport extends WorkRecord {
  stages: { name: string; step: number; steps?: number; result?: StageResult }[];
}

export interface TaskReport {
  /** The id of its run or sweep, and the stage's name and run. */
  owner: string;
  stage: string;
  label: string;
  /** The scheduler's. */
  reason: string;
}

export interface FleetReport extends Tally {
  workers: (WorkerInfo & { places: number; draining: boolean; tasks: (TaskReport & { seconds: number })[] })[];
  /** The oldest piece of each stage's work that no worker has. */
  waiting: TaskReport[];
  /** The workers of each kind that there is work for. */
  wanted: Record<'cpu' | 'cuda', number>;
}

export interface Status {
  runs: RunReport[];
  sweeps: SweepReport[];
  /** Null while no coordinator is running. */
  fleet: FleetReport | null;
}
