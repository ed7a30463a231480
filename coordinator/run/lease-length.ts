// A long lease spreads the cost of handing the state over, and a short one loses little when its worker goes.
import { median } from '../../shared/median.js';

/** The most work that a lost worker takes with it. */
const MAX_SECONDS = 10;
/** The past counts for less after each loss, and as time goes by, so that the rule follows a storm and a calm. */
const [KEPT_AFTER_A_LOSS, HALF_LIFE_SECONDS] = [0.9, 300];
const HAND_OVERS_KEPT = 9;

export class LeaseLength {
  private losses = 0;
  private workedSeconds = 0;
  private handOvers: number[] = [];

  /** `seconds` is the whole lease's, of which `handOver` did not go on steps. */
  kept(seconds: number, handOver: number): void {
    this.age(seconds, 1);
    this.handOvers = [...this.handOvers, Math.max(0, handOver)].slice(-HAND_OVERS_KEPT);
  }

  lost(seconds: number): void {
    this.age(seconds, KEPT_AFTER_A_LOSS);
    this.losses++;
  }

  /** Young's interval between checkpoints (1974): the root of twice their cost times the time between failures. */
  steps(stepSeconds: number): number {
    const handOver = median(this.handOvers) ?? 0;
    const best = this.losses > 0 ? Math.sqrt((2 * handOver * this.workedSeconds) / this.losses) : Infinity;
    return Math.max(1, Math.round(Math.min(best, MAX_SECONDS) / stepSeconds));
  }

  private age(seconds: number, share: number): void {
    const kept = share * 0.5 ** (seconds / HALF_LIFE_SECONDS);
    this.losses *= kept;
    this.workedSeconds = kept * this.workedSeconds + seconds;
  }
}
