// The official recipe holds weak clips out by pandas' `sample(frac=0.9, random_state=42)`. The same generator and
// shuffle hold out the same clips.
import { shuffledIndices } from '../random.js';

const [SEED, TRAINING_SHARE] = [42, 0.9];

/** Matsumoto and Nishimura's MT19937. */
function mersenneTwister(seed: number): () => number {
  const state = new Uint32Array(624).fill(seed);
  for (let at = 1; at < 624; at++) state[at] = Math.imul(1812433253, state[at - 1] ^ (state[at - 1] >>> 30)) + at;
  let at = 0;
  return () => {
    const next = (at + 1) % 624;
    const joined = (state[at] & 0x80000000) | (state[next] & 0x7fffffff);
    let word = (state[at] = state[(at + 397) % 624] ^ (joined >>> 1) ^ (joined & 1 ? 0x9908b0df : 0));
    at = next;
    word ^= word >>> 11;
    word ^= (word << 7) & 0x9d2c5680;
    word ^= (word << 15) & 0xefc60000;
    return (word ^ (word >>> 18)) >>> 0;
  };
}

function roundHalfToEven(value: number): number {
  return value % 1 === 0.5 ? 2 * Math.round(value / 2) : Math.round(value);
}

export function splitWeak<Row>(rows: Row[]): { training: Row[]; heldOut: Row[] } {
  const draw = mersenneTwister(SEED);
  const order = shuffledIndices(rows.length, (bound) => {
    const mask = 0xffffffff >>> Math.clz32(bound - 1);
    for (;;) {
      const value = draw() & mask;
      if (value < bound) return value;
    }
  });
  const heldOut = new Set(order.slice(roundHalfToEven(TRAINING_SHARE * rows.length)));
  return {
    training: rows.filter((_, index) => !heldOut.has(index)),
    heldOut: rows.filter((_, index) => heldOut.has(index)),
  };
}
