// scripts/gpu-check.ts on the test plugin, which also takes the parity fixture through PjrtRuntime.
import { spawnSync } from 'node:child_process';
import * as tf from '@tensorflow/tfjs';
import test from 'ava';
import { stableHloKernels } from '../../dist/shared/engine/kernels/index.js';
import { workOf } from '../../dist/shared/engine/pjrt/work.js';
import { trace } from '../../dist/shared/engine/trace.js';
import { packagePath } from '../../dist/shared/paths.js';
import { referenceTest, scratch } from '../helpers/files.js';
import { fakeGpuEnvironment } from '../helpers/pjrt.js';

test('the work of a convolution and a product is counted', (t) => {
  const types = [
    [2, 5, 5, 3],
    [3, 3, 3, 4],
    [100, 7],
  ].map((shape) => ({ shape, type: 'f32' }));
  const body = ([x, filter, matrix]) => [tf.conv2d(x, filter, 1, 'same').reshape([2, 100]).matMul(matrix)];
  t.deepEqual(workOf([trace(body, types, stableHloKernels)]), {
    flops: 2 * 200 * 27 + 2 * 14 * 100,
    bytes: 4 * (150 + 108 + 200 + (200 + 700 + 14)),
  });
});

referenceTest('the checks go on past a failure, and a second call keeps those that passed', async (t) => {
  const env = { ...process.env, ...(await fakeGpuEnvironment()) };
  const command = [packagePath('dist/scripts/gpu-check.js'), '--quick', '--out', scratch(), '--python', 'false'];
  function check(...names) {
    const { status, stdout } = spawnSync(process.execPath, [...command, '--only', ...names], { env });
    return { status, ...JSON.parse(stdout) };
  }

  const first = check('parity');
  t.is(first.status, 0, JSON.stringify(first));
  // The test plugin computes in full float32.
  for (const [kind, error] of Object.entries(first.checks.parity.errors)) {
    t.true(error < (kind === 'gradients' ? 1e-3 : 1e-4), `${kind} are off by ${error}`);
  }

  const { status, checks, summary } = check('parity', 'peer.recipe.f32', 'floor.bf16');
  t.is(status, 1);
  t.deepEqual(checks.parity, first.checks.parity);
  t.regex(checks['peer.recipe.f32'].error, /torch_peer.py recipe --device=cuda/);
  t.true(Math.abs(checks['floor.bf16'].flops / 176e9 - 1) < 0.05, JSON.stringify(checks['floor.bf16']));
  t.is(summary.f32.speedOverRecipePeer, null);
});
