// What a sweep trains and concludes, on a real coordinator with simulated workers.
import { existsSync, readdirSync, rmSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import test from 'ava';
import { steer } from '../../dist/coordinator/steering.js';
import { tinyData, until } from '../helpers/cli.js';
import { simulatedFleet } from './helpers.js';

const data = tinyData();
const rates = (count) => ({ learningRate: { log: [1e-4, 1e-2], points: count } });
const outcomes = ({ trials }) =>
  trials.map(({ params, state, rungs, weightsSha256 }) => ({ params, state, rungs, weightsSha256 }));

test.serial('TPE with early stopping chooses and prunes the same trials on one worker and on seven', async (t) => {
  const spec = {
    recipe: 'baseline',
    set: { epochs: 4 },
    search: { method: 'tpe', trials: 18, seed: 3 },
    stopping: { minEpochs: 1, factor: 2 },
    space: { learningRate: { log: [1e-4, 1e-2] } },
  };
  const alone = await (await simulatedFleet(t, data)).sweep(spec);
  t.deepEqual(outcomes(await (await simulatedFleet(t, data, { workers: 7 })).sweep(spec)), outcomes(alone));
  const epochs = alone.trials.map(({ state, rungs }) => (state === 'finished' ? 4 : rungs.length));
  t.deepEqual([...new Set(epochs)].sort(), [1, 2, 4]);
  t.is(alone.stepsTrained, 3 * epochs.reduce((sum, count) => sum + count), 'a promoted trial goes on from its rung');
  const finished = alone.trials.filter(({ state }) => state === 'finished');
  t.is(alone.best.metrics.objective, Math.max(...finished.map(({ metrics }) => metrics.tuningF1)));

  const straight = await (
    await simulatedFleet(t, data)
  ).sweep({ recipe: 'baseline', set: { epochs: 4, ...alone.best.params } });
  t.is(straight.best.weightsSha256, alone.best.weightsSha256);
});

test.serial('duplicates and shorter lengths cost nothing, and a sweep grows by trials and by epochs', async (t) => {
  const { sweep } = await simulatedFleet(t, data, { workers: 3 });
  const lengths = await sweep({ recipe: 'baseline', space: { epochs: { values: [5, 2, 3] } } }, { name: 'lengths' });
  t.like(lengths, { stepsTrained: 15, stepsUnshared: 30 });

  const spec = (trials, epochs) => ({
    recipe: 'baseline',
    set: { epochs },
    search: { method: 'random', trials },
    space: { seed: { int: [1, 2] } },
  });
  t.is((await sweep(spec(8, 2))).stepsTrained, 12);
  const more = await sweep(spec(12, 2));
  t.like(more, { stepsTrained: 0, planned: 12 });
  t.is((await sweep(spec(12, 3))).stepsTrained, 6);
  const extended = await sweep(spec(12, 3), { extend: 2, set: [['epochs', 7]] });
  t.like(extended, { stepsTrained: 12, planned: 13 });
  t.like(
    extended.events.find(({ type }) => type === 'sweep'),
    { state: 'running', trials: 13, ended: 12 },
  );
  t.like(extended.trials[12], { extends: 2, state: 'finished', params: { ...more.trials[1].params, epochs: 7 } });
  t.like(await sweep(spec(12, 3), { extend: 2, set: [['epochs', 7]] }), { stepsTrained: 0, planned: 13 });
});

test.serial('sweeps that go at once share a stage, and each gets its share of the pool', async (t) => {
  const { submit, finish, fleet } = await simulatedFleet(t, data, { workers: 4, stepSeconds: () => 0.02 });
  const spec = (seed) => ({
    recipe: 'two-phase',
    set: { epochs: 2, 'phaseTwo.seed': seed },
    space: { 'phaseTwo.learningRate': rates(12).learningRate },
  });
  const cursors = [submit(spec(1), { name: 'first' }), submit(spec(2), { name: 'second' })];
  const held = (cursor) =>
    fleet.members.flatMap(({ attempts }) => attempts).filter(({ work }) => work.owner === cursor.run).length;
  await until(() => cursors.every((cursor) => held(cursor) === 2), 'an even split');
  const [first, second] = await Promise.all(cursors.map(finish));
  t.is(first.stepsTrained + second.stepsTrained, 6 * (2 + 24));
  t.deepEqual(first.trials[0].stages[0].slice(0, 2), second.trials[11].stages[0].slice(0, 2));
});

test.serial("a recipe's only stage is shared with another's teacher", async (t) => {
  const { sweep } = await simulatedFleet(t, data);
  const space = { recipe: { values: ['repvgg', 'vggskcct-kdmt', 'two-phase'] } };
  t.like(await sweep({ set: { epochs: 2, 'phaseTwo.epochs': 1 }, space }), { stepsTrained: 15, stepsUnshared: 33 });
});

test.serial('repeats give the mean over seeds, and its interval', async (t) => {
  const { sweep } = await simulatedFleet(t, data, { workers: 2 });
  const { best } = await sweep({ recipe: 'baseline', set: { epochs: 1 }, repeats: 3 });
  const single = await sweep(
    { recipe: 'baseline', set: { epochs: 1 }, space: { seed: { int: [42, 44] } } },
    { name: 'seeds' },
  );
  t.is(single.stepsTrained, 0);
  const values = single.trials.map(({ metrics }) => metrics.objective);
  const mean = (values[0] + values[1] + values[2]) / 3;
  const error = Math.sqrt(values.reduce((sum, value) => sum + (value - mean) ** 2, 0) / 2 / 3);
  t.true(error > 0);
  t.is(best.metrics.objective, mean);
  t.is(best.intervals.objective.toFixed(5), (4.302653 * error).toFixed(5));
});

test.serial('checkpoints keep to the budget, and what was given up is trained again when it is needed', async (t) => {
  const diskBudget = 400_000;
  const { sweep, store } = await simulatedFleet(t, data, { workers: 2, diskBudget });
  const spec = { recipe: 'two-phase', set: { epochs: 1 }, space: { 'phaseTwo.learningRate': rates(16).learningRate } };
  const report = await sweep(spec);
  t.is(report.stepsTrained, 3 * 18, 'the shared stages were kept');
  const files = readdirSync(store.root, { recursive: true }).filter((file) => /checkpoints\/step/.test(file));
  t.true(files.reduce((sum, file) => sum + statSync(join(store.root, file)).size, 0) <= diskBudget);
  const kept = ({ model }) => existsSync(join(dirname(model), 'checkpoints'));
  t.true(kept(report.best) && report.trials.every(({ model }) => existsSync(model)));
  const evicted = report.trials.find((trial) => !kept(trial));
  t.is((await sweep(spec, { extend: evicted.number, set: [['epochs', 2]] })).stepsTrained, 6);
  t.is((await sweep(spec, { extend: report.best.number, set: [['epochs', 2]] })).stepsTrained, 3);
});

test.serial('a stage that the user has deleted is trained again', async (t) => {
  const spec = { recipe: 'baseline', set: { epochs: 1 }, space: rates(2) };
  const first = await simulatedFleet(t, data);
  const before = await first.sweep(spec);
  await first.close();
  rmSync(dirname(before.best.model), { recursive: true });
  const after = await (await simulatedFleet(t, data, { out: first.store.root })).sweep(spec);
  t.deepEqual([after.stepsTrained, outcomes(after)], [3, outcomes(before)]);
});

test.serial('a device gets more trials at once only while that raises its throughput', async (t) => {
  const spec = { recipe: 'baseline', set: { epochs: 6 }, space: rates(8) };
  // Two trials overlap fully, and more only take turns.
  const stepSeconds = (running) => 0.02 * Math.max(1, running / 2);
  const { sweep, fleet } = await simulatedFleet(t, data, { slots: 8, stepSeconds });
  t.is((await sweep(spec)).stepsTrained, 8 * 18);
  const [paces] = fleet.pacing.paces.values();
  t.true(paces.length >= 2 && paces.length < 7, `it tried up to ${paces.length}`);
});

test.serial(
  'a paused sweep frees its workers, a cancelled trial stays so, and the rest ends as if undisturbed',
  async (t) => {
    const spec = { recipe: 'baseline', set: { epochs: 8 }, space: rates(4) };
    const plain = await (await simulatedFleet(t, data)).sweep(spec);
    const fleet = await simulatedFleet(t, data, { workers: 2, stepSeconds: () => 0.01 });
    const cursor = fleet.submit(spec);
    const ended = fleet.finish(cursor);
    await until(() => fleet.status('.').sweeps[0].stepsTrained > 0, 'a checkpoint');
    t.like(await steer(fleet, { name: 'search', trial: 2 }, 'cancel'), [{ state: 'cancelled' }]);
    t.like(await steer(fleet, { name: '.' }, 'pause'), [{ state: 'paused' }]);
    t.deepEqual([fleet.fleet.queue.size, fleet.status('.').fleet.wanted.cpu], [0, 0]);
    await steer(fleet, { name: cursor.run }, 'resume');
    const report = await ended;
    t.deepEqual(outcomes(report).toSpliced(1, 1), outcomes(plain).toSpliced(1, 1));
    t.is(report.trials[1].state, 'cancelled');
    t.deepEqual(
      report.events.filter(({ type }) => type === 'sweep').map(({ state }) => state),
      ['running', 'paused', 'running', 'finished'],
    );
  },
);
