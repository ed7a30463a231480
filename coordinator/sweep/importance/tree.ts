// A regression tree over the settings' levels, and what it predicts for each level over all the other settings.
import type { Random } from '../../../shared/util/random.js';
import type { Setting } from './levels.js';

/** Leaves hold more trials as a sweep grows, which bounds the time that a tree takes. */
const MOST_LEAVES = 500;

/** For each setting, the levels that reach a node, in their order. */
type Box = number[][];

interface Split {
  setting: number;
  /** The fall in the squared error, up to a constant of the node. */
  gain: number;
  /** The levels that the node's trials have, of which the first `cut` go left. */
  order: number[];
  cut: number;
}

export interface Marginals {
  /** Of the tree's prediction, over the whole space. */
  mean: number;
  variance: number;
  /** For each setting and level, how far the mean prediction there lies above `mean`. */
  effects: Float64Array[];
}

/** `sample` lists the trials that it is fitted to, some more than once. */
export function fitTree(settings: Setting[], outcomes: number[], sample: number[], random: Random): Marginals {
  const fewest = Math.ceil(sample.length / MOST_LEAVES);
  const effects = settings.map(({ levels }) => new Float64Array(levels.length));
  const [counts, sums] = [0, 1].map(() => new Float64Array(Math.max(...effects.map(({ length }) => length))));
  let [mean, meanSquare] = [0, 0];

  function bestSplit(trials: number[], total: number, box: Box): Split | undefined {
    let best: Split | undefined;
    // In a small node many settings split equally well, and the first must not always win.
    for (const setting of random.permutation(settings.length)) {
      const { ordered, levelOf } = settings[setting];
      for (const trial of trials) {
        counts[levelOf[trial]]++;
        sums[levelOf[trial]] += outcomes[trial];
      }
      const order = box[setting].filter((level) => counts[level] > 0);
      // The best division of choices is one of those along their means (Breiman et al., 1984).
      if (!ordered) order.sort((a, b) => sums[a] / counts[a] - sums[b] / counts[b]);
      for (let cut = 1, count = 0, sum = 0; cut < order.length; cut++) {
        count += counts[order[cut - 1]];
        sum += sums[order[cut - 1]];
        if (count < fewest || trials.length - count < fewest) continue;
        const gain = sum ** 2 / count + (total - sum) ** 2 / (trials.length - count);
        if (!best || gain > best.gain * (1 + 1e-12)) best = { setting, gain, order, cut };
      }
      for (const level of order) counts[level] = sums[level] = 0;
    }
    return best;
  }

  /** A level that none of the node's trials has goes with the nearer side, or with either if it has no order. */
  function leftOf({ setting, order, cut }: Split, reaching: number[]): Set<number> {
    const { ordered, levels } = settings[setting];
    if (!ordered) {
      const seen = new Set(order);
      return new Set([...order.slice(0, cut), ...reaching.filter((level) => !seen.has(level) && random.below(2))]);
    }
    const [below, above] = [order[cut - 1], order[cut]].map((level) => levels[level].position);
    // One that lies halfway, as on a grid, goes either way.
    const threshold = below + (above - below) * random.uniform(0.499, 0.501);
    return new Set(reaching.filter((level) => levels[level].position < threshold));
  }

  function addLeaf(box: Box, value: number): void {
    const widths = box.map((reaching, at) => reaching.reduce((sum, one) => sum + settings[at].levels[one].weight, 0));
    const volume = widths.reduce((product, width) => product * width, 1);
    mean += volume * value;
    meanSquare += volume * value ** 2;
    box.forEach((reaching, at) => {
      for (const level of reaching) effects[at][level] += (volume / widths[at]) * value;
    });
  }

  function grow(trials: number[], box: Box): void {
    const total = trials.reduce((sum, trial) => sum + outcomes[trial], 0);
    const varies = trials.some((trial) => outcomes[trial] !== outcomes[trials[0]]);
    const split = varies && trials.length >= 2 * fewest && bestSplit(trials, total, box);
    if (!split) return addLeaf(box, total / trials.length);
    const { setting } = split;
    const left = leftOf(split, box[setting]);
    for (const side of [true, false]) {
      const reaching = box[setting].filter((level) => left.has(level) === side);
      const members = trials.filter((trial) => left.has(settings[setting].levelOf[trial]) === side);
      grow(members, box.with(setting, reaching));
    }
  }

  const whole = settings.map(({ levels }) => [...levels.keys()]);
  grow(sample, whole);
  return { mean, variance: meanSquare - mean ** 2, effects: effects.map((all) => all.map((value) => value - mean)) };
}
