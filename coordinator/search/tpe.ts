// The tree-structured Parzen estimator (Bergstra et al. 2011), with the multivariate kernels that Watanabe (2023)
// recommends: propose the point that is likeliest among the best trials, relative to the rest.
import { Random } from '../../shared/random.js';
import { axisOf, type Axis } from './axis.js';
import { Parzen } from './parzen.js';
import { randomPoint } from './random.js';
import type { Params, Space } from './space.js';
import { firstUntried } from './untried.js';

export const STARTUP_TRIALS = 10;

export const T = {
  share: 0.15,
  most: 25,
  candidates: 24,
  width: 0.2,
  decay: 0.5,
  rest: 1,
  power: 1,
  prior: 1,
  adapt: 0.5,
  cat: 0.5,
};
/** The rest are thinned to this many, which bounds a proposal's cost. */
const MOST_OTHERS = 256;

export interface Observation {
  params: Params;
  /** Higher is better. Only the order counts. */
  rank: number;
}

/** The best trials, best first. Those that tie with the worst say nothing of where to look, so none is among them. */
function bestOf(history: Observation[]): Observation[] {
  const count = Math.min(T.most, Math.ceil(T.share * history.length));
  const worst = history.reduce((least, { rank }) => Math.min(least, rank), Infinity);
  const best: Observation[] = [];
  for (const trial of history) {
    if (trial.rank <= (best[count - 1]?.rank ?? worst)) continue;
    best.splice(best.findLastIndex(({ rank }) => rank >= trial.rank) + 1, 0, trial);
    best.length = Math.min(best.length, count);
  }
  return best;
}

function widthsFor(axes: Axis[], trials: number): number[] {
  const width = T.width * (trials / STARTUP_TRIALS) ** -T.decay;
  return axes.map(({ ordered, size }) => (ordered ? Math.max(width, 0.5 / size) : T.cat));
}

/** `pending` points count among the rest (the constant liar), so that trials that run together differ. */
export function tpePoint(space: Space, seed: number, index: number, history: Observation[], pending: Params[]): Params {
  if (index < STARTUP_TRIALS) return randomPoint(space, seed, index);
  const random = new Random(seed, 'tpe', index);
  const names = Object.keys(space);
  const axes = names.map((name) => axisOf(space[name]));
  const locate = (params: Params): number[] => axes.map((axis, at) => axis.positionOf(params[names[at]]));

  const best = bestOf(history);
  const chosen = new Set(best);
  const others = history.filter((trial) => !chosen.has(trial));
  const stride = Math.ceil(others.length / MOST_OTHERS);
  const smoothing = { widths: widthsFor(axes, Math.max(history.length, STARTUP_TRIALS)), priorWeight: T.prior };
  const good = new Parzen(
    axes,
    best.map(({ params }, place) => ({ centre: locate(params), weight: 2 * (1 - place / best.length) })),
    smoothing,
  );
  const rest = new Parzen(
    axes,
    [
      ...others.filter((_, at) => at % stride === 0).map(({ params }) => ({ centre: locate(params), weight: stride })),
      ...pending.slice(-MOST_OTHERS).map((params) => ({ centre: locate(params), weight: 1 })),
    ],
    smoothing,
  );
  const candidates = Array.from({ length: T.candidates }, () => {
    const params = Object.fromEntries(good.sample(random).map((share, at) => [names[at], axes[at].valueAt(share)]));
    const point = locate(params);
    return { params, promise: good.density(point) / rest.density(point) };
  })
    .sort((a, b) => b.promise - a.promise)
    .map(({ params }) => params);
  const tried = [...history.map(({ params }) => params), ...pending];
  return firstUntried(space, candidates, tried, random) ?? candidates[0];
}
