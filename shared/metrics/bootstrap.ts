// Percentile intervals: how far the figures would move on another draw of as many clips.
import { averageF1, F1_TALLIES, type Decisions, type F1, type F1Kind } from './f1.js';
import type { Rules } from './intersection.js';
import { PSDS1, PSDS2, type Sweep } from './psds.js';
import { ResampledPsds } from './resampled-psds.js';
import { Resamples } from './resamples.js';
import { eventsOf, type Truth } from './truth.js';

const CONFIDENCE = 0.95;

export interface BootstrapOptions {
  samples: number;
  seed: number;
}

export type Interval = [low: number, high: number];

export interface Intervals extends BootstrapOptions, Record<F1Kind, Record<keyof F1, Interval> | null> {
  confidence: number;
  psds1: Interval;
  psds2: Interval;
}

function intervalOf(values: number[]): Interval {
  const sorted = Float64Array.from(values).sort();
  const quantile = (share: number): number => {
    const place = share * (sorted.length - 1);
    const [below, above] = [sorted[Math.floor(place)], sorted[Math.ceil(place)]];
    return below + (above - below) * (place % 1);
  };
  return [quantile((1 - CONFIDENCE) / 2), quantile((1 + CONFIDENCE) / 2)];
}

/** Takes a system's output one class at a time. */
export class Bootstrap {
  private readonly resamples: Resamples;
  private readonly psds: ResampledPsds[];
  /** Each set's tally, for each class. */
  private readonly tallies: Record<F1Kind, Record<'hits' | 'errors', Float64Array>[]> = {
    collarF1: [],
    segmentF1: [],
    intersectionF1: [],
  };

  constructor(
    private readonly truth: Truth,
    rules: Rules,
    private readonly options: BootstrapOptions,
  ) {
    this.resamples = new Resamples(truth, options.samples, options.seed);
    this.psds = [PSDS1, PSDS2].map((scenario) => new ResampledPsds(truth, this.resamples, scenario, rules));
  }

  addClass(classIndex: number, sweep: Sweep, decisions?: Decisions): void {
    const { truth, resamples } = this;
    for (const psds of this.psds) psds.addClass(classIndex, sweep);
    if (!decisions) return;
    for (const [kind, tallyOf] of Object.entries(F1_TALLIES)) {
      const totals = { hits: resamples.zeros(), errors: resamples.zeros() };
      for (const [index, clip] of truth.clips.entries()) {
        if (decisions[index].length + eventsOf(clip, classIndex).length === 0) continue;
        const { hits, errors } = tallyOf({ ...truth, clips: [clip] }, classIndex, [decisions[index]]);
        resamples.add(totals.hits, index, hits);
        resamples.add(totals.errors, index, errors);
      }
      this.tallies[kind as F1Kind][classIndex] = totals;
    }
  }

  intervals(): Intervals {
    const [psds1, psds2] = this.psds.map((psds) => intervalOf(psds.areas()));
    return {
      ...this.options,
      confidence: CONFIDENCE,
      psds1,
      psds2,
      collarF1: this.f1Intervals('collarF1'),
      segmentF1: this.f1Intervals('segmentF1'),
      intersectionF1: this.f1Intervals('intersectionF1'),
    };
  }

  private f1Intervals(kind: F1Kind): Intervals[F1Kind] {
    const { count, classes } = this.resamples;
    if (this.tallies[kind].length === 0) return null;
    const f1s = Array.from({ length: count }, (_, set) =>
      averageF1(
        this.tallies[kind]
          .filter((_, classIndex) => classes[classIndex].events[set] > 0)
          .map(({ hits, errors }) => ({ hits: hits[set], errors: errors[set] })),
      ),
    );
    return { macro: intervalOf(f1s.map(({ macro }) => macro)), micro: intervalOf(f1s.map(({ micro }) => micro)) };
  }
}
