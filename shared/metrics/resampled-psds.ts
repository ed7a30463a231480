// PSDS on every resample at once. Detections are matched a single time, and each clip's counts are weighted by its draws.
import { FALSE_POSITIVE, HIT, type Rules } from './intersection.js';
import { Ledger } from './ledger.js';
import { cornersOf, effectiveRecall, type Scenario, type Sweep } from './psds.js';
import type { Resamples } from './resamples.js';
import type { Truth } from './truth.js';

/** Corners are rounded to this many rates, so that no class's curves are kept. It moves an area by 0.00025 at most. */
const RATE_STEPS = 2000;

export class ResampledPsds {
  /** For each set and rate, the rise in the sum of the classes' recalls, and in the sum of their squares. */
  private readonly rises: Record<'sum' | 'squares', Float64Array>[];
  /** For each class, what one cross-trigger on it adds to each set's rate. */
  private readonly crossTriggerRates: Float64Array[];
  private readonly falsePositiveRates: Float64Array;

  constructor(
    private readonly truth: Truth,
    private readonly resamples: Resamples,
    private readonly scenario: Scenario,
    private readonly rules: Rules,
  ) {
    const steps = () => new Float64Array(RATE_STEPS + 1);
    this.rises = Array.from(resamples.hours, () => ({ sum: steps(), squares: steps() }));
    this.falsePositiveRates = resamples.hours.map((hours) => 1 / hours);
    this.crossTriggerRates = resamples.classes.map((other) =>
      other.hours.map((hours, set) => hours && scenario.alphaCt / hours / Math.max(1, resamples.classCounts[set] - 1)),
    );
  }

  addClass(classIndex: number, sweep: Sweep): void {
    const { maxRate } = this.scenario;
    for (const [set, lowestRates] of this.lowestRates(classIndex, sweep).entries()) {
      let before = 0;
      for (const { rate, recall } of cornersOf(lowestRates, maxRate)) {
        const step = Math.round((Math.max(0, rate) / maxRate) * RATE_STEPS);
        this.rises[set].sum[step] += recall - before;
        this.rises[set].squares[step] += recall ** 2 - before ** 2;
        before = recall;
      }
    }
  }

  areas(): number[] {
    return this.rises.map(({ sum, squares }, set) => {
      const classes = Math.max(1, this.resamples.classCounts[set]);
      let [mean, meanSquare, area] = [0, 0, 0];
      for (let step = 0; step < RATE_STEPS; step++) {
        mean += sum[step] / classes;
        meanSquare += squares[step] / classes;
        area += effectiveRecall(mean, Math.max(0, meanSquare - mean ** 2), this.scenario);
      }
      return area / RATE_STEPS;
    });
  }

  /** For each set, the lowest rate at which it has each number of hits. */
  private lowestRates(classIndex: number, sweep: Sweep): Float64Array[] {
    const { resamples } = this;
    const lowest = Array.from(resamples.classes[classIndex].events, (events) =>
      new Float64Array(events + 1).fill(Infinity),
    );
    const [hits, rates] = [resamples.zeros(), resamples.zeros()];
    for (const accounts of new Ledger(this.truth, classIndex, sweep, this.scenario, this.rules).pointsInReach()) {
      for (const { clip, kind, owed } of accounts) {
        if (kind === HIT) {
          resamples.add(hits, clip, owed);
          continue;
        }
        const draws = resamples.draws[clip];
        const each = kind === FALSE_POSITIVE ? this.falsePositiveRates : this.crossTriggerRates[kind];
        for (let set = 0; set < rates.length; set++) rates[set] += owed * draws[set] * each[set];
      }
      for (let set = 0; set < rates.length; set++) {
        if (rates[set] < lowest[set][hits[set]]) lowest[set][hits[set]] = rates[set];
      }
    }
    return lowest;
  }
}
