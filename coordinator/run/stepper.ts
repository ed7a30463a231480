import type { Device } from '../../shared/engine/devices.js';
import type { StepReport } from '../../shared/training/plan.js';
import type { Vectors } from '../../shared/training/vectors.js';
import type { Fleet } from '../fleet/fleet.js';
import type { Origin } from '../fleet/work.js';
import type { Planner } from './planner.js';

export interface StepperContext {
  origin: Origin;
  planner: Planner;
  fleet: Fleet;
  device: Device;
  signal: AbortSignal;
  /** Early word of steps that `advance` will return, unless they are lost and done again. */
  onSteps(steps: StepReport[]): void;
}

/** Moves a run's state forward. */
export interface Stepper {
  /** Does at least the step after `done`, and none after `limit`. Its reports' seconds add up to the wall time. */
  advance(done: number, limit: number): Promise<StepReport[]>;
  /** After the last step that `advance` returned. */
  state(): Promise<Vectors>;
  close(): void;
}
