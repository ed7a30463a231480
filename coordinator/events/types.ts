// The events of a run or a sweep, as the store keeps them and NATS carries them. docs/events.md describes each field.
import type { Device } from '../../shared/engine/devices.js';
import type { WeightsName } from '../../shared/training/state.js';
import type { WorkerNews } from '../fleet/members.js';
import type { TwoScores } from '../run/scoring.js';
import type { TrialReport } from '../status/types.js';
import type { SharedStage, Trial } from '../store/records.js';

export const EVENT_VERSION = 1;

export type Losses = Record<string, number>;

/** The test split's score, with what the tuning split gave. */
export type FinalScore = TwoScores & { tuning: { objective: number; psds1: number; psds2: number } };

export interface StageResult {
  stage: string;
  steps: number;
  secondsPerStep: number;
  weightsSha256: string;
  model: string;
  /** Which of the model's two sets of weights did better on the tuning split, and the step that they are from. */
  use: WeightsName;
  bestStep: number;
  parameters: number;
  /** For one clip. */
  macs: number;
  student: FinalScore;
  teacher: FinalScore | null;
}

/** The last stage's result, with those of all stages. */
export interface RunResult extends StageResult {
  threads: number;
  device: Device['kind'];
  stages: StageResult[];
}

/** `stopped` is what a coordinator's own end does to its work. */
export type Halt = 'stopped' | 'paused' | 'cancelled';

export type Outcome<Result> =
  { state: 'finished'; result: Result } | { state: 'failed'; error: string; badInput: boolean } | { state: Halt };

export type RunNews =
  | { state: 'preparing'; done: number; total: number }
  | { state: 'training'; step: number; steps: number; stepsPerEpoch: number; clipsPerStep: number; notes: string[] }
  | Outcome<RunResult>;

export interface SweepResult {
  best: TrialReport;
  stepsTrained: number;
}

/** Of its `trials`, `ended` had ended before this start, and `best` is the best of those. */
export type SweepNews =
  | {
      state: 'running';
      trials: number;
      ended: number;
      leader?: { trial: number; objective: number };
      objective: string;
    }
  | Outcome<SweepResult>;

export type EventBody = { stage?: string } & (
  | ({ type: 'run' } & RunNews)
  | { type: 'step'; step: number; losses: Losses; learningRate: number; seconds: number; coordinationSeconds?: number }
  | { type: 'epoch'; epoch: number; step: number; losses: Losses }
  | { type: 'metric'; step: number; split: 'tuning' | 'test'; weights: WeightsName; values: Record<string, number> }
  | { type: 'checkpoint'; step: number; best: boolean }
  | ({ type: 'worker' } & WorkerNews)
  | ({ type: 'sweep' } & SweepNews)
  | ({ type: 'trial'; trial: number } & Pick<Trial, 'state' | 'params' | 'metrics' | 'error'>)
  | ({ type: 'stage' } & Pick<SharedStage, 'id' | 'state' | 'step' | 'steps' | 'reason' | 'error'>)
);

export type RunEvent = EventBody & { version: number; run: string; number: number; time: string };

const ENDINGS = ['finished', 'failed', 'stopped', 'cancelled'] as const;

export type Ending = RunEvent & { type: 'run' | 'sweep' } & Outcome<unknown>;

export const isEnding = (event: RunEvent): event is Ending =>
  (event.type === 'run' || event.type === 'sweep') && ENDINGS.some((state) => state === event.state);
