// Which settings mattered, on functions whose answer is known.
import test from 'ava';
import { importanceOf } from '../../../dist/coordinator/dashboard/importance.js';
import { axisOf } from '../../../dist/coordinator/sweep/samplers/axis.js';
import { mapSpace } from '../../../dist/coordinator/sweep/samplers/space.js';
import { Random } from '../../../dist/shared/util/random.js';

const UNIT = { range: [0, 1] };
const finished = (params, objective) => ({ params, state: 'finished', rungs: [], metrics: { objective } });

/** `draw` gives a position on an axis. */
function trialsOf(space, count, objective, { seed = 0, draw = (random) => random.uniform() } = {}) {
  const random = new Random(seed);
  return Array.from({ length: count }, () => {
    const params = mapSpace(space, (dimension) => axisOf(dimension).valueAt(draw(random)));
    return finished(params, objective(params, random));
  });
}

const byName = ({ effects }) => Object.fromEntries(effects.map((effect) => [effect.name, effect]));
const effectsOf = (space, ...rest) => byName(importanceOf({ space }, trialsOf(space, ...rest))[0]);
const top = ({ curve }) => curve.reduce((best, point) => (point.outcome > best.outcome ? point : best)).value;

function assertShares(t, effects, shares, tolerance) {
  for (const [name, share] of Object.entries(shares)) {
    t.true(Math.abs(effects[name].share - share) < tolerance, `${name} has ${effects[name].share}, not ${share}`);
  }
}

test('a sum has the shares and the directions of its terms, each on its own scale', (t) => {
  const space = {
    rate: { log: [1e-6, 1] },
    layers: { int: [1, 3] },
    width: { logInt: [16, 4096] },
    kind: { values: ['a', { b: 1 }, null] },
    listed: { values: [100, 1, 10] },
    idle: UNIT,
  };
  const objective = ({ rate, layers, width, kind, listed }) =>
    Math.log10(rate) - 2 * layers + Math.log2(width) / 2 + (kind?.b ? 3 : 0) + Math.log10(listed);
  const variances = { rate: 36 / 12, layers: 8 / 3, width: 16 / 12, kind: 2, listed: 2 / 3, idle: 0 };
  const total = Object.values(variances).reduce((sum, variance) => sum + variance);
  const effects = effectsOf(space, 2000, objective);
  assertShares(
    t,
    effects,
    mapSpace(variances, (variance) => variance / total),
    0.04,
  );
  t.like(
    mapSpace(effects, ({ trend }) => trend),
    { rate: 'rising', layers: 'falling', width: 'rising', kind: 'choice', listed: 'rising' },
  );
  t.deepEqual(top(effects.kind), { b: 1 });
});

test("Ishigami's function has its first-order Sobol indices, at 10,000 trials", (t) => {
  const turn = { range: [-Math.PI, Math.PI] };
  const ishigami = ({ x, y, z }) => Math.sin(x) + 7 * Math.sin(y) ** 2 + 0.1 * z ** 4 * Math.sin(x);
  assertShares(t, effectsOf({ x: turn, y: turn, z: turn }, 10_000, ishigami), { x: 0.314, y: 0.442, z: 0 }, 0.08);
});

test('a peak and a dip are found where they are', (t) => {
  const objective = ({ rate, x }) => -((Math.log10(rate) + 3) ** 2) + 12 * (x - 0.5) ** 2;
  const { rate, x } = effectsOf({ rate: { log: [1e-5, 1e-1] }, x: UNIT }, 300, objective);
  t.deepEqual([rate.trend, x.trend], ['peak', 'dip']);
  t.true(top(rate) > 4e-4 && top(rate) < 2.5e-3);
});

test('the shares are those of the space, however the search crowded into one corner', (t) => {
  const draw = (random) => random.uniform() ** 3;
  // Most trials have an x below a half, where it does nothing. Both terms have a variance of a quarter.
  const objective = ({ x, y }) => Number(x > 0.5) + Math.sqrt(3) * y;
  assertShares(t, effectsOf({ x: UNIT, y: UNIT }, 1000, objective, { draw }), { x: 0.5, y: 0.5 }, 0.03);
});

test("a grid's points count equally", (t) => {
  const space = { x: { range: [0, 1], points: 3 }, y: { int: [1, 40] } };
  const grid = Array.from({ length: 120 }, (_, at) => ({ x: (at % 3) / 2, y: 1 + Math.floor(at / 3) }));
  const trials = grid.map((params) => finished(params, params.x * Math.sqrt(1.5) + Number(params.y > 20)));
  assertShares(t, byName(importanceOf({ space }, trials)[0]), { x: 0.5, y: 0.5 }, 0.03);
});

test('noise is seldom taken for an effect, and a real effect among it is found', (t) => {
  const space = { a: UNIT, b: { int: [1, 4] }, c: { values: ['x', 'y', 'z'] }, d: { log: [1, 100] } };
  const clear = (count, objective) =>
    Array.from({ length: 25 }, (_, seed) => Object.values(effectsOf(space, count, objective, { seed })))
      .flat()
      .filter(({ trend }) => trend !== 'unclear');
  for (const count of [8, 20, 60]) t.true(clear(count, (_, random) => random.normal()).length <= 4);
  const found = clear(20, ({ a }, random) => a + 0.1 * random.normal());
  t.is(found.filter(({ name, trend }) => name === 'a' && trend === 'rising').length, 25);
});

test('few trials, copies of them, longer copies and equal results give no shares', (t) => {
  const space = { x: UNIT, fixed: { values: [1] } };
  const few = trialsOf(space, 7, ({ x }) => x);
  const longer = few.map((trial) => ({ ...trial, extends: 1, params: { ...trial.params, epochs: 9 } }));
  t.deepEqual(importanceOf({ space }, [...few, ...few, ...longer]), [
    { outcome: 'end', trials: 7, needed: 8, effects: [] },
  ]);
  t.like(
    importanceOf(
      { space },
      trialsOf(space, 20, () => 0.3),
    )[0],
    { trials: 20, effects: [] },
  );
  t.deepEqual(importanceOf({ space: { fixed: space.fixed } }, few), []);
});

test('pruned trials count at their rung, and failed ones only as failures', (t) => {
  const space = { early: UNIT, late: UNIT, risky: UNIT };
  const trials = trialsOf(space, 300, ({ late }) => 5 + late).map((trial) => {
    const { early, risky } = trial.params;
    if (risky > 0.8) return { ...trial, state: 'failed', metrics: null };
    return { ...trial, rungs: [early], ...(early < 0.6 && { state: 'pruned', metrics: { objective: early } }) };
  });
  const all = importanceOf({ space, stopping: { method: 'asha', minEpochs: 3, factor: 3 } }, trials);
  const count = (...states) => trials.filter(({ state }) => states.includes(state)).length;
  t.deepEqual(
    all.map(({ outcome, trials, effects: [{ name, share, trend }] }) => [outcome, trials, name, share > 0.95, trend]),
    [
      [3, count('finished', 'pruned'), 'early', true, 'rising'],
      ['end', count('finished'), 'late', true, 'rising'],
      ['failure', 300, 'risky', true, 'rising'],
    ],
  );
});
