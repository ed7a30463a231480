const DIGIT_BITS = 11;
const DIGIT_MASK = 2 ** DIGIT_BITS - 1;

/**
 * Each value's place among the distinct values, from 1. A radix sort, because a comparison sort and a search for
 * each value take a third of exact scoring's time.
 */
export function denseRanks(values: Float64Array): { ranks: Uint32Array; distinct: number } {
  let order = new Uint32Array(values.length);
  for (let index = 0; index < order.length; index++) order[index] = index;
  let spare = new Uint32Array(values.length);
  for (const words of orderedWords(values)) {
    for (let shift = 0; shift < 32; shift += DIGIT_BITS) {
      sortByDigit(words, shift, order, spare);
      [order, spare] = [spare, order];
    }
  }
  const ranks = spare;
  let distinct = 0;
  for (let place = 0; place < order.length; place++) {
    if (place === 0 || values[order[place]] !== values[order[place - 1]]) distinct++;
    ranks[order[place]] = distinct;
  }
  return { ranks, distinct };
}

/** The low and the high halves of the values' bits, changed so that unsigned order is numeric order. */
function orderedWords(values: Float64Array): [Uint32Array, Uint32Array] {
  const low = new Uint32Array(values.length);
  const high = new Uint32Array(values.length);
  const bits = new DataView(new ArrayBuffer(8));
  for (let index = 0; index < values.length; index++) {
    bits.setFloat64(0, values[index]);
    const onesIfNegative = bits.getInt32(0) >> 31;
    high[index] = bits.getInt32(0) ^ (onesIfNegative | (1 << 31));
    low[index] = bits.getInt32(4) ^ onesIfNegative;
  }
  return [low, high];
}

function sortByDigit(words: Uint32Array, shift: number, order: Uint32Array, sorted: Uint32Array): void {
  const starts = new Uint32Array(DIGIT_MASK + 2);
  for (let index = 0; index < words.length; index++) starts[((words[index] >>> shift) & DIGIT_MASK) + 1]++;
  for (let digit = 1; digit < starts.length; digit++) starts[digit] += starts[digit - 1];
  for (let place = 0; place < order.length; place++) {
    sorted[starts[(words[order[place]] >>> shift) & DIGIT_MASK]++] = order[place];
  }
}
