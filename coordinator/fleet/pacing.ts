// Measures how fast a device trains with one trial on it and with more, for the scheduler's packing.
import type { StepReport } from '../../shared/training/plan.js';
import { paceKey, packingDepth, withPace } from '../scheduler/packing.js';
import type { Attempt } from './members.js';

export class Pacing {
  readonly paces = new Map<string, number[]>();

  /** `onChange` hears that a device may now take another number of trials. */
  constructor(private readonly onChange: () => void) {}

  /** Other trials come and go during a lease, so its pace is scaled to the nearest whole number of them. */
  measure(attempt: Attempt, steps: StepReport[]): void {
    const { member, startedAt, busyTimeAtStart } = attempt;
    const now = performance.now();
    const trials = (member.busyTime(now) - busyTimeAtStart) / (now - startedAt);
    const seconds = steps.reduce((sum, step) => sum + step.seconds, 0) / steps.length;
    this.record(attempt, Math.round(trials), (seconds * Math.round(trials)) / trials);
  }

  /** Says whether the failure came of having `company` tasks on the device, and if so keeps it from coming again. */
  crowdedOut(attempt: Attempt, company: number, failure: string): boolean {
    if (company === 1 || !/out of memory|RESOURCE_EXHAUSTED|lack of memory/i.test(failure)) return false;
    this.record(attempt, company, Infinity);
    return true;
  }

  private record({ member, work }: Attempt, trials: number, seconds: number): void {
    if (member.slots.length === 1) return;
    const key = paceKey(member.hardware, work.model);
    this.paces.set(key, withPace(this.paces.get(key), trials, seconds));
    member.places = Math.min(member.slots.length, packingDepth(this.paces.get(key)));
    this.onChange();
  }
}
