import { Random } from '../random.js';
import { totalLength } from './spans.js';
import { SECONDS_PER_HOUR, type Truth } from './truth.js';

/** Sets of as many clips as the truth has, drawn with replacement. Each array has one entry for each set. */
export class Resamples {
  /** For each clip, how often each set holds it. */
  readonly draws: Uint8Array[];
  readonly hours: Float64Array;
  readonly classes: { events: Float64Array; hours: Float64Array }[];
  /** The classes with an event. As in any scoring, the others are left out. */
  readonly classCounts: Float64Array;

  constructor(
    { clips, classes }: Truth,
    readonly count: number,
    seed: number,
  ) {
    this.draws = clips.map(() => new Uint8Array(count));
    for (let set = 0; set < count; set++) {
      const random = new Random(seed, 'bootstrap', set);
      for (let draw = 0; draw < clips.length; draw++) this.draws[random.below(clips.length)][set]++;
    }
    this.hours = this.zeros();
    this.classes = classes.map(() => ({ events: this.zeros(), hours: this.zeros() }));
    for (const [index, clip] of clips.entries()) {
      this.add(this.hours, index, clip.duration / SECONDS_PER_HOUR);
      for (const { classIndex, events } of clip.classes) {
        this.add(this.classes[classIndex].events, index, events.length);
        this.add(this.classes[classIndex].hours, index, totalLength(events) / SECONDS_PER_HOUR);
      }
    }
    this.classCounts = this.zeros().map((_, set) => this.classes.filter(({ events }) => events[set] > 0).length);
  }

  zeros(): Float64Array {
    return new Float64Array(this.count);
  }

  /** Adds a clip's `amount` to each set's total, as often as the set holds the clip. */
  add(totals: Float64Array, clip: number, amount: number): void {
    const draws = this.draws[clip];
    for (let set = 0; set < totals.length; set++) totals[set] += amount * draws[set];
  }
}
