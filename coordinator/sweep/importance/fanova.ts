// How much each setting matters, by functional ANOVA (Hutter, Hoos and Leyton-Brown, 2014). A random forest is fitted
// to the trials. In each tree, a setting's share is the variance of its marginal prediction over that of the whole.
import { Random } from '../../../shared/util/random.js';
import { mean } from '../trials.js';
import type { Setting } from './levels.js';
import { fitTree, type Marginals } from './tree.js';

const TREES = 64;
/** The most trials that one tree is fitted to. */
const MOST_SAMPLED = 2000;
/** The t statistic from which an effect is clear. Trials of pure noise reach it for up to about 1 setting in 50. */
const CLEAR = 3;

export interface Effect {
  /** The mean over the trees, and their 5th and 95th percentiles. */
  share: number;
  spread: [low: number, high: number];
  /** The outcome to expect at each level, over all the other settings. */
  curve: number[];
  /** The curve also holds for trials that it was not fitted to. */
  isClear: boolean;
}

interface Tree extends Marginals {
  sampled: Set<number>;
}

function correlation(xs: number[], ys: number[]): number {
  const [a, b] = [xs, ys].map((values) => {
    const centre = mean(values);
    return values.map((value) => value - centre);
  });
  const dot = (left: number[], right: number[]): number => left.reduce((sum, one, at) => sum + one * right[at], 0);
  return dot(a, b) / Math.sqrt(dot(a, a) * dot(b, b));
}

/**
 * A forest finds shares even in noise. So each trial is predicted by the trees that never saw it, and a setting's part
 * of that has to follow what the other settings leave unexplained.
 */
function areClear(settings: Setting[], outcomes: number[], trees: Tree[]): boolean[] {
  const parts = settings.map(() => outcomes.map(() => 0));
  const residuals = outcomes.map((outcome, trial) => {
    const blind = trees.filter(({ sampled }) => !sampled.has(trial));
    let residual = outcome;
    settings.forEach(({ levelOf }, at) => {
      let sum = 0;
      for (const { effects } of blind) sum += effects[at][levelOf[trial]];
      residual -= parts[at][trial] = sum / (blind.length || 1);
    });
    return residual;
  });
  return parts.map((part) => {
    const unexplained = residuals.map((residual, trial) => residual + part[trial]);
    const r = correlation(part, unexplained);
    return r * Math.sqrt(outcomes.length - 2) > CLEAR * Math.sqrt(Math.max(0, 1 - r ** 2));
  });
}

/** The outcomes must not all be equal. The same trials always give the same answer. */
export function fanova(settings: Setting[], outcomes: number[]): Effect[] {
  const random = new Random('fanova');
  // Centred, so that small differences between large outcomes survive squaring.
  const centre = mean(outcomes);
  const centred = outcomes.map((outcome) => outcome - centre);
  const trees = Array.from({ length: TREES }, (): Tree => {
    const sample = Array.from({ length: Math.min(outcomes.length, MOST_SAMPLED) }, () => random.below(outcomes.length));
    return { ...fitTree(settings, centred, sample, random), sampled: new Set(sample) };
  });
  const varying = trees.filter(({ variance, mean }) => variance > 1e-12 * mean ** 2);
  const clear = areClear(settings, centred, trees);
  return settings.map(({ levels }, at): Effect => {
    const shareIn = ({ effects, variance }: Tree): number =>
      levels.reduce((sum, { weight }, level) => sum + weight * effects[at][level] ** 2, 0) / variance;
    const shares = varying.length > 0 ? varying.map(shareIn).sort((a, b) => a - b) : [0];
    const percentile = (part: number): number => shares[Math.round(part * (shares.length - 1))];
    return {
      share: mean(shares),
      spread: [percentile(0.05), percentile(0.95)],
      curve: levels.map((_, level) => centre + mean(trees.map((tree) => tree.mean + tree.effects[at][level]))),
      isClear: clear[at],
    };
  });
}
