// The fleet never changes the result.
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { Progress } from '../../faults/rig/progress.js';
import {
  childrenOf,
  eventsIn,
  isGone,
  json,
  recorded,
  resultOf,
  set,
  start,
  TINY,
  tinyData,
  until,
} from '../../helpers/cli.js';
import { scratch } from '../../helpers/files.js';

const data = tinyData();
const train = (out, shards, workers, ...more) => [
  'train',
  TINY,
  '--data',
  data,
  '--out',
  out,
  '--shards',
  shards,
  '--workers',
  workers,
  ...more,
];
const SPREAD = ['--sharding', 'coordinator'];
const outcome = ({ steps, weightsSha256, bestStep, student, teacher }) => ({
  steps,
  weightsSha256,
  bestStep,
  student,
  teacher,
});

/** A run this small would end before it could be disturbed, so an executor is held in the middle of `step`. */
async function heldAt(t, step, out, ...fleet) {
  const progress = new Progress();
  t.teardown(() => progress.watcher.close());
  const holding = progress.holdAt(step);
  const run = start([...train(out, ...fleet), '--json'], progress.env);
  t.teardown(() => run.kill());
  return { run, progress, held: await holding };
}

const undisturbed = {};
test.before(async () => {
  for (const shards of [1, 6]) undisturbed[shards] = outcome(await json(train(scratch(), shards, 1)));
});

test.serial(
  'six shards give the same weights in turn on one worker, through the coordinator on two, and as three choose',
  async (t) => {
    t.is(undisturbed[6].steps, 36);
    for (const fleet of [[2, ...SPREAD], [3]]) {
      t.deepEqual(outcome(await json(train(scratch(), 6, ...fleet))), undisturbed[6]);
    }
  },
);

test.serial('another seed or another number of shards gives other weights', async (t) => {
  t.not(undisturbed[1].weightsSha256, undisturbed[6].weightsSha256);
  t.not((await json(train(scratch(), 1, 1, ...set('seed=1')))).weightsSha256, undisturbed[1].weightsSha256);
});

for (const shards of [1, 6]) {
  test.serial(`with shards=${shards}, kill -9 leaves no process behind, and the same command resumes`, async (t) => {
    const out = scratch();
    const { run: first } = await heldAt(t, 20, out, shards, 2, ...SPREAD);
    await recorded(first, out, { type: 'checkpoint', step: (step) => step >= 6 });
    const workers = childrenOf(first.pid, /worker/);
    const family = [first.pid, ...workers].flatMap((pid) => childrenOf(pid, /./));
    t.is((await first.kill()).code, null);
    t.is(workers.length, 2);
    await until(() => family.every(isGone), 'the children to end');

    const second = start([...train(out, shards, 1), '--json']);
    t.deepEqual(outcome(await resultOf(second)), undisturbed[shards]);
    t.regex(second.output.stderr, /Resuming at step ([6-9]|[12]\d|3[0-3]) of 36/);
    t.true(readdirSync(join(out, 'checkpoints')).length <= 2);
  });

  test.serial(`with shards=${shards}, a killed worker and a killed executor change nothing`, async (t) => {
    const { run, progress, held } = await heldAt(t, 8, scratch(), shards, 1);
    process.kill(held.worker, 'SIGKILL');
    await until(() => isGone(held.executor), 'its executor to end');
    process.kill((await progress.holdAt(20)).executor, 'SIGKILL');
    progress.release();
    t.deepEqual(outcome(await resultOf(run)), undisturbed[shards]);
    t.regex(run.output.stderr, /worker-1 \(cpu\) left[^]*joined[^]*worker-1 \(cpu\) failed: the executor was killed/);
  });
}

test.serial("the coordinator's own executor can be killed too", async (t) => {
  const out = scratch();
  const run = start([...train(out, 6, 1, ...SPREAD), '--json']);
  await recorded(run, out, { type: 'checkpoint' });
  process.kill(childrenOf(run.pid, /executor\/service/)[0], 'SIGKILL');
  t.deepEqual(outcome(await resultOf(run)), undisturbed[6]);
  t.regex(run.output.stderr, /coordinator \(cpu\) failed[^]*Resuming at step/);
});

test.serial('a frozen worker holds nothing up', async (t) => {
  const out = scratch();
  const run = start([...train(out, 6, 2, ...SPREAD), '--json']);
  await recorded(run, out, { type: 'epoch' });
  process.kill(childrenOf(run.pid, /worker/)[0], 'SIGSTOP');
  t.deepEqual(outcome(await resultOf(run)), undisturbed[6]);
});

test.serial('a run that is stopped within an epoch, interrupted and extended ends like a straight one', async (t) => {
  const out = scratch();
  t.is((await json(train(out, 6, 1, ...set('maxSteps=4')))).steps, 4);
  const interrupted = start(train(out, 6, 1));
  await recorded(interrupted, out, { epoch: 3 });
  t.regex((await interrupted.kill('SIGINT')).stderr, /the same command again resumes/);
  t.deepEqual(outcome(await json(train(out, 6, 1))), undisturbed[6]);
  t.deepEqual(outcome(await json(train(out, 6, 1))), undisturbed[6], 'a finished run gives its result again');
});

test.serial('a long stage moves to time another way, and its losses do not show it', async (t) => {
  async function stepsUntil(isEnough, ...more) {
    const out = scratch();
    const run = start(train(out, 2, 2, '--threads', 1, ...set('epochs=100000'), ...more));
    t.teardown(() => run.kill());
    await recorded(run, out, { type: 'step' });
    const steps = () => eventsIn(out).filter(({ type }) => type === 'step');
    await run.waitFor(() => isEnough(steps()), 'enough steps');
    run.kill();
    await run.ended;
    return steps();
  }
  const isSpread = ({ coordinationSeconds }) => coordinationSeconds !== undefined;
  const moved = await stepsUntil((steps) => steps.some(isSpread) && !steps.slice(-20).some(isSpread));
  const stayed = await stepsUntil((steps) => steps.length >= moved.length, '--sharding', 'turns');
  t.false(stayed.some(isSpread));
  const curve = (steps) => steps.slice(0, moved.length).map(({ step, losses }) => [step, losses]);
  t.deepEqual(curve(moved), curve(stayed));
});
