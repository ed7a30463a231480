import test from 'ava';
import fc from 'fast-check';
import { thinned } from '../../../dist/coordinator/dashboard/history.js';
import { axesOf, isWithin, rangesIn, rangeText } from '../../../dist/coordinator/dashboard/page/axes.js';
import { tickedIn, tickedText } from '../../../dist/coordinator/dashboard/page/ticked.js';
import { valueLabels } from '../../../dist/coordinator/dashboard/page/ticks.js';
import { parseZoom, zoomText } from '../../../dist/coordinator/dashboard/page/zoom.js';
import { shownStates } from '../../../dist/coordinator/sweep/results.js';
import { treeRows } from '../../../dist/coordinator/dashboard/page/tree-rows.js';

const SEEDED = { seed: 6, numRuns: 200 };

test('the tree shows each stage once, to the right of the one that it follows', (t) => {
  const forests = fc
    .array(fc.option(fc.nat()), { maxLength: 40 })
    .map((picks) => picks.map((pick, place) => ({ after: pick === null || place === 0 ? undefined : pick % place })));
  const holds = (stages) => {
    const [seen, latest] = [[], []];
    for (const row of treeRows(stages)) {
      row.forEach(({ stage }, depth) => {
        if (stage === undefined) return;
        t.is(stages[stage].after, latest[depth - 1]);
        seen.push((latest[depth] = stage));
      });
    }
    t.deepEqual(
      seen.sort((a, b) => a - b),
      [...stages.keys()],
    );
  };
  fc.assert(fc.property(forests, holds), SEEDED);
});

test('a thinned line is short, in order, within its values, and ends where they do', (t) => {
  const holds = (count, stepsPerEpoch) => {
    const points = Array.from({ length: count }, (_, index) => [count - index, 2 + Math.sin(index)]);
    const [epochs, values] = thinned([...points, [count + 1, null]], stepsPerEpoch);
    t.true(count <= 300 ? epochs.length === count : epochs.length > 150 && epochs.length <= 300);
    t.true(epochs.every((epoch, at) => epoch > (epochs[at - 1] ?? 0) && values[at] >= 1 && values[at] <= 3));
    t.is(epochs.at(-1), count / stepsPerEpoch);
  };
  fc.assert(fc.property(fc.integer({ min: 1, max: 3000 }), fc.integer({ min: 1, max: 500 }), holds), SEEDED);
});

const trialsWith = (values) => values.map((x, index) => ({ number: index + 1, params: { x }, metrics: null }));
const share = fc.integer({ min: 0, max: 1000 }).map((thousandths) => thousandths / 1000);
/** Twelve numbers, of any size and as close together as a sweep's can be. */
const closeNumbers = fc
  .tuple(
    fc.integer({ min: -8, max: 6 }),
    fc.integer({ min: -6, max: 8 }),
    fc.uniqueArray(share, { minLength: 12, maxLength: 12 }),
  )
  .map(([size, width, shares]) => shares.map((one) => 1.91 * 10 ** size * (1 + one * 10 ** width)));

test("an axis's labels all differ, say where they are, and have room", (t) => {
  const holds = (values, isLog) => {
    const [{ ticks, stretchOf }] = axesOf({ trials: trialsWith(values), logarithmic: isLog ? ['x'] : [], listed: [] });
    t.true(ticks.length >= 2);
    t.is(new Set(ticks.map(([, label]) => label)).size, ticks.length);
    ticks.forEach(([place, label], at) => {
      t.true(Math.abs(stretchOf([Number(label), null])[0] - place) < 1e-3);
      t.true(at === 0 || place - ticks[at - 1][0] > 0.06);
    });
  };
  fc.assert(fc.property(closeNumbers, fc.boolean(), holds), SEEDED);
  t.deepEqual(valueLabels([1.9101, 1.9102]), ['1.9101', '1.9102']);
  t.deepEqual(valueLabels(['recipes/of/mine/small.yaml', 'recipes/of/mine/smart.yaml']), [
    '…small.yaml',
    '…smart.yaml',
  ]);
});

test('a range comes back from the address, and keeps the trials that were dragged over', (t) => {
  const lists = fc.uniqueArray(fc.constantFrom(1, 2.5, 'a', 'b,"c', null, true, { d: [1] }), { minLength: 1 });
  const holds = (values, isLog, one, other) => {
    const trials = trialsWith(values);
    const axes = axesOf({ trials, logarithmic: isLog ? ['x'] : [], listed: [] });
    const [from, to] = [Math.min(one, other), Math.max(one, other)];
    const range = axes[0].rangeOf([from, to]);
    const ranges = rangesIn({ 'axis.x': rangeText(range) }, axes);
    t.deepEqual(ranges.get('axis.x'), range);
    const margin = values.length === 12 ? 0.005 : 0.1;
    for (const trial of trials) {
      const outside = Math.max(from - axes[0].place(trial), axes[0].place(trial) - to);
      if (Math.abs(outside) > margin) t.is(Boolean(range) && isWithin(trial, axes, ranges), outside < 0);
    }
  };
  fc.assert(fc.property(fc.oneof(closeNumbers, lists), fc.boolean(), share, share, holds), SEEDED);
});

test('a zoom comes back from the address, hardly wider', (t) => {
  const holds = (start, width, power) => {
    const [from, to] = [start * 10 ** power, (start + width + 0.01) * 10 ** power];
    const [low, high] = parseZoom(zoomText([from, to]));
    t.true(Math.max(Math.abs(low - from), Math.abs(high - to)) <= 0.021 * (to - from));
  };
  fc.assert(fc.property(share, share, fc.integer({ min: -1, max: 6 }), holds), SEEDED);
});

test('a tick lasts for as long as its trial does', (t) => {
  const sweep = { table: 'one', trials: trialsWith([1, 2, 3]) };
  const text = tickedText(sweep, [3, 1]);
  t.deepEqual(tickedIn({ ...sweep, trials: trialsWith([1, 2, 3, 4]) }, text), [3, 1]);
  t.deepEqual(tickedIn({ ...sweep, trials: trialsWith([1, 2]) }, text), [1]);
  t.deepEqual(tickedIn({ ...sweep, trials: trialsWith([5, 2, 3]) }, text), [3]);
  t.is(tickedIn({ ...sweep, table: 'other' }, text), undefined);
  t.deepEqual(tickedIn(sweep, tickedText(sweep, [])), []);
  t.deepEqual(tickedIn(sweep, '2,2,0,7,x,1'), [2, 1]);
});

test('a queued trial is running while its steps train, in a shared stage or a shorter one', (t) => {
  const stateOf = shownStates([
    { id: 'training', lineage: 'a', steps: 20, state: 'training' },
    { id: 'longer', lineage: 'a', steps: 40, state: 'waiting' },
    { id: 'shorter', lineage: 'a', steps: 10, state: 'waiting' },
    { id: 'apart', lineage: 'b', steps: 40, state: 'waiting' },
  ]);
  const states = ['training', 'longer', 'shorter', 'apart'].map((id) =>
    stateOf({ state: 'queued', stages: [['apart'], [id]] }),
  );
  t.deepEqual(states, ['running', 'running', 'queued', 'queued']);
  t.is(stateOf({ state: 'cancelled', stages: [['training']] }), 'cancelled');
});
