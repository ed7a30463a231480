import * as tf from '@tensorflow/tfjs';
import test from 'ava';
import { loadRecipe, loadStages } from '../../dist/shared/recipe/load.js';
import { learningRate, lossWeights } from '../../dist/shared/training/schedule.js';
import { networkOf } from '../../dist/shared/training/state.js';
import { updateScalars } from '../../dist/shared/training/update.js';
import { assertClose } from '../helpers/numbers.js';
import { madeUpMels, plannerFor } from '../helpers/planning.js';
import { Bench, MINIATURE } from '../helpers/training.js';

function benchFor(name, ...assignments) {
  const stages = loadStages(name, [...MINIATURE, 'rampupEpochs=0', 'learningRate=0.01', ...assignments]);
  const { recipe } = stages.at(-1);
  const job = { recipe, classCount: 3, pretrained: stages.length > 1 ? stages[0].recipe : undefined };
  const given = job.pretrained ? { pretrained: networkOf(job, 'pretrained').layout.initialWeights(7) } : {};
  return Object.assign(new Bench(job, given, madeUpMels), { planner: plannerFor(recipe) });
}

const firstStep = (planner, mixed) =>
  Array.from({ length: 40 }, (_, index) => index + 1).find(
    (step) => Boolean(planner.shards(step)[0].slots[0].partner) === mixed,
  );
const largestChange = (before, after) => Math.max(...before.map((value, index) => Math.abs(after[index] - value)));

for (const lags of [false, true]) {
  test(`the mean teacher follows eq. 1, from the student ${lags ? 'before' : 'after'} its update`, (t) => {
    const bench = benchFor('baseline', `teachers.mean={decay: 0.7, lags: ${lags}}`);
    const count = networkOf(bench.job, 'student').layout.parameterCount;
    for (const [index, alpha] of [1 / 2, 2 / 3, 0.7, 0.7].entries()) {
      const before = bench.read();
      bench.step(...bench.planner.shards(index + 1));
      const after = bench.read();
      const { student } = lags ? before : after;
      const expected = before.teacher.slice(0, count).map((value, at) => alpha * value + (1 - alpha) * student[at]);
      assertClose(t, after.teacher.subarray(0, count), expected, 1e-6);
      t.true(largestChange(before.student.subarray(0, count), after.student) > 1e-3);
      t.notDeepEqual(after.teacher.subarray(count), after.student.subarray(count), 'it has statistics of its own');
    }
  });
}

test('the ramp is eq. 5 and 6, and a stage that continues another stays at its top', (t) => {
  const job = { recipe: loadRecipe('baseline'), stepsPerEpoch: 236, priorSteps: 0 };
  for (const [step, phase] of [
    [1, 1 - 1 / 11800],
    [2950, 0.75],
    [5900, 0.5],
    [11800, 0],
    [40000, 0],
  ]) {
    const weight = 2 * Math.exp(-5 * phase ** 2);
    assertClose(t, lossWeights(job, step), [1, 1, weight, weight], 1e-12);
    assertClose(t, [learningRate(job, step)], [step === 1 ? 0.001 : 0.0005 * weight], 1e-12);
  }
  const phaseTwo = { recipe: loadRecipe('two-phase'), stepsPerEpoch: 236, priorSteps: 47200 };
  t.deepEqual(lossWeights(phaseTwo, 2), [1, 1, 2, 2, 2, 2, 2, 2]);
  // The EMA and the student's Adam go on counting; the teacher's Adam is at its first step, at a tenth of the rate.
  assertClose(t, updateScalars(phaseTwo, 1), [0.001, 0.001, 1, 0.0001 / 0.1, Math.sqrt(0.001)], 1e-9);
});

test('a frozen teacher does not move, predicts each unmixed clip once, and gives the same bits from its cache', (t) => {
  const bench = benchFor('vggskcct-kdmt');
  const [mixed, unmixed] = [true, false].map((wanted) => bench.planner.shards(firstStep(bench.planner, wanted))[0]);
  const loadsOf = (plan) => [(bench.loads.length = 0), bench.contribution(plan), bench.loads.length].slice(1);
  const [[first, coldLoads], [second, warmLoads]] = [loadsOf(unmixed), loadsOf(unmixed)];
  t.deepEqual([coldLoads, warmLoads], [48, 24]);
  t.deepEqual(second, first);
  const { pretrained } = bench.read();
  for (const plan of [mixed, unmixed]) bench.step(plan);
  t.deepEqual(bench.read().pretrained, pretrained);
});

test("a tuned teacher moves at its share of the student's rate, and keeps its statistics", (t) => {
  const bench = benchFor('two-phase');
  const before = bench.read();
  bench.step(...bench.planner.shards(1));
  const after = bench.read();
  const count = networkOf(bench.job, 'pretrained').layout.parameterCount;
  // Adam's first step moves each weight by the rate.
  assertClose(t, [largestChange(before.pretrained, after.pretrained)], [0.001], 1e-3);
  t.deepEqual(after.pretrained.subarray(count), before.pretrained.subarray(count));
});

for (const [name, ...settings] of [
  ['two-phase-ict', 'augment={timeShift: {seconds: 0.1}, timeMask: {share: [0.2, 0.4]}}'],
  ['vggskcct-kdmt', 'augment={filter: {kind: step}, cutout: {count: 2, share: 0.3}, frequencyMask: {share: [0, 0.5]}}'],
]) {
  test(`with fixed norms, three shards of ${name} add up to the whole batch's gradients`, (t) => {
    // A width of its own, so that no other test shares the network that is changed here.
    const [whole, sharded] = [1, 3].map((shards) =>
      benchFor(name, `shards=${shards}`, 'model.gruUnits=2', ...settings),
    );
    const network = networkOf(whole.job, 'student');
    network.apply = (weights, input, mode) => ({
      ...Object.getPrototypeOf(network).apply.call(network, weights, input, { ...mode, batchStatistics: false }),
      moments: [{ mean: tf.zeros([network.layout.channelCount]), variance: tf.ones([network.layout.channelCount]) }],
    });
    for (const step of [true, false].map((mixed) => firstStep(whole.planner, mixed))) {
      const expected = whole.contribution(whole.planner.shards(step)[0]);
      const parts = sharded.planner.shards(step).map((plan) => sharded.contribution(plan));
      for (const part of Object.keys(expected).filter((part) => !part.endsWith('moments'))) {
        const sum = expected[part].map((_, at) => parts.reduce((total, shard) => total + shard[part][at], 0));
        assertClose(t, sum, expected[part], 1e-5, part);
      }
    }
  });
}

test("shards' moments pool into the whole batch's", (t) => {
  const running = [1, 6].map((shards) => {
    const bench = benchFor('baseline', `shards=${shards}`);
    bench.step(...bench.planner.shards(1));
    // Only the first norm sees the same input either way.
    const { parameterCount, channelCount } = networkOf(bench.job, 'student').layout;
    return [0, channelCount].map((offset) =>
      bench.read().student.slice(parameterCount + offset, parameterCount + offset + 3),
    );
  });
  for (const moment of [0, 1]) assertClose(t, running[1][moment], running[0][moment], 1e-4);
});
