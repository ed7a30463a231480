// What the server and the page say to each other. These files import only each other, so that neither side's
// types reach the other.
import type { Scores } from './clip-api.js';

export type State = 'queued' | 'running' | 'finished' | 'pruned' | 'failed' | 'cancelled' | 'paused' | 'stopped';

/** What an open page asks for each second. */
export interface Pulse {
  /** The command is ending, and waits for the page to read its last state. */
  ending: boolean;
  /** The shell command that opens the same folder, unless this is a coordinator's dashboard. */
  reopen?: string;
  /** When the folder's coordinator stopped answering, if it is another process than the dashboard's. */
  silentSince?: number;
}

export interface JobRow {
  id: string;
  kind: 'run' | 'sweep';
  name: string;
  state: State;
  error?: string;
  /** It changes when the job does. */
  revision: number;
}

export interface Overview {
  jobs: JobRow[];
}

export interface StageRow {
  name: string;
  state: State;
  step: number;
  steps: number;
  /** The place of the stage that it continues, or else of its teacher's. */
  after?: number;
  /** Why it failed, or else why the scheduler started it. */
  note?: string;
}

/** A run, or the first repeat of a trial. */
export interface Subject {
  job: string;
  /** 0 for a run. */
  trial: number;
}

/** Values by the epoch, which need not be whole. A null breaks the line. */
export type Line = [epochs: number[], values: (number | null)[]];

export interface StageCurves {
  name: string;
  epochs: number;
  /** It goes on with an earlier stage's weights. */
  continues: boolean;
  /** By `step/TERM`, `epoch/TERM` and `tuning/FIGURE`. */
  lines: Record<string, Line>;
}

export interface Curves {
  trial: number;
  stages: StageCurves[];
}

export interface SubjectView {
  stages: StageRow[];
  /** Those of the last stage that has any. */
  scores?: Scores;
}

export interface Task {
  /** A run's or a sweep's id. */
  owner: string;
  stage: string;
  label: string;
  reason: string;
  seconds?: number;
  /** Only where this stands for a job's next stage: the job's stages that are under way. `stage` is then its folder. */
  underWay?: number;
}

export interface DeviceTimes {
  name: string;
  hardware: string;
  left: boolean;
  /** For each period, oldest first: its seconds in the fleet, and those of them in which it had a task. */
  present: number[];
  busy: number[];
}

export interface BusyView {
  periodSeconds: number;
  /** How much of the last period had passed `at` that time. */
  lastSeconds: number;
  at: number;
  devices: DeviceTimes[];
}

export interface FleetView {
  fleet: {
    workers: { name: string; device: string; hardware: string; threads: number; draining: boolean; tasks: Task[] }[];
    waiting: Task[];
    usefulSeconds: number;
    wastedSeconds: number;
    steps: number;
    busy?: BusyView;
  } | null;
}
