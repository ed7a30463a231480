// A mean teacher follows from its last weights and its student's, so a worker that holds those is not sent it. Both
// ends make the same estimate, and the coordinator sends the numbers that it gets wrong: the running statistics, and
// any that the update rounded another way. So the result has the update's bits, whatever device made them.
import type { Vectors } from '../util/vectors.js';
import type { StageSpec } from './plan.js';
import { averageShare } from './schedule.js';
import { setupOf } from './setup.js';

/** How a step moved the model `name`. */
export interface Derivation {
  name: string;
  /** The model that it averages: as it was before the step if it `lags`, and otherwise after. */
  toward: string;
  lags: boolean;
  share: number;
  /** Pairs of a place and the bits there, as 32-bit words. */
  corrections: Uint8Array;
}

/** With more wrong than this share, corrections save too little. They go in one message, so their number is limited too. */
const [MOST_WRONG, MOST_CORRECTIONS] = [0.25, 2 ** 19];

const wordsOf = ({ buffer, byteOffset, byteLength }: ArrayBufferView): Uint32Array =>
  new Uint32Array(buffer, byteOffset, byteLength >> 2);

/** Rounded to float32, it is what a fused multiply-add gives. */
const moved = (last: number, target: number, share: number): number => last + Math.fround(target - last) * share;

function correctionsFor(next: Float32Array, last: Float32Array, target: Float32Array, share: number) {
  const [words, pairs] = [wordsOf(next), [] as number[]];
  for (let at = 0; at < next.length; at++) {
    const estimate = Math.fround(moved(last[at], target[at], share));
    // Zeros are equal whatever their signs.
    if (estimate === next[at] && (estimate !== 0 || Object.is(estimate, next[at]))) continue;
    if (pairs.push(at, words[at]) > 2 * Math.min(MOST_WRONG * next.length, MOST_CORRECTIONS)) return undefined;
  }
  return new Uint8Array(Uint32Array.from(pairs).buffer);
}

/** For each average that the update of `step` took from `before` to `after`. */
export function derivationsOf(spec: StageSpec, step: number, before: Vectors, after: Vectors): Derivation[] {
  return setupOf(spec).models.flatMap((model) => {
    if (model.role !== 'averages') return [];
    const { name, of: toward, lags } = model;
    const share = Math.fround(averageShare(spec, model, step));
    const corrections = correctionsFor(after[name], before[name], (lags ? before : after)[toward], share);
    return corrections ? [{ name, toward, lags, share, corrections }] : [];
  });
}

/** Turns `last` into the next weights, in place. */
export function derive(last: Float32Array, target: Float32Array, { share, corrections }: Derivation): Float32Array {
  for (let at = 0; at < last.length; at++) last[at] = moved(last[at], target[at], share);
  const [words, pairs] = [wordsOf(last), wordsOf(new Uint8Array(corrections))];
  for (let at = 0; at < pairs.length; at += 2) words[pairs[at]] = pairs[at + 1];
  return last;
}
