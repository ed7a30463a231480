// A first block's products, from the padded image, against eager tfjs-node-gpu's from the patches themselves.
import * as tf from '@tensorflow/tfjs';
import test from 'ava';
import { nodesOf } from '../../../../dist/shared/compiler/graph.js';
import { exactMatMul } from '../../../../dist/shared/compiler/ops.js';
import { applyToPatches, patchesOf } from '../../../../dist/shared/models/conv-norm.js';
import { bf16Obstacle } from '../../../../dist/shared/runtime/cpu/environment.js';
import { eagerly } from '../../../helpers/eager.js';
import { assertClose, randomTensor } from '../../../helpers/numbers.js';
import { compiled, cpuGraph, graphOf, stockOpOf, valueAndGradients } from '../../compiler/harness.js';

const bodyOf =
  (stack) =>
  ({ x, coefficients }) => {
    const patches = stack(x);
    const [value, gradient] = valueAndGradients((own) => applyToPatches(x, patches, own), [coefficients]);
    return { value, gradient, covariance: exactMatMul(patches, patches, false, true) };
  };
const inputsOf = (image, channels) => ({
  x: randomTensor(1, [...image, 1]),
  coefficients: randomTensor(2, [10, channels]),
});
const readsImage = (body, inputs) =>
  nodesOf(graphOf(body, inputs, cpuGraph.kernels)).some((node) => stockOpOf(node)?.includes('Conv2DBackpropFilter'));

function assertEager(t, body, inputs, tolerance, precision) {
  const actual = compiled(cpuGraph, body, { precision })(inputs);
  for (const [output, { shape, data }] of Object.entries(eagerly(body, inputs))) {
    t.deepEqual(actual[output].shape, shape);
    assertClose(t, actual[output].data, data, output === 'covariance' ? 1e-5 : tolerance, output);
  }
}

for (const [image, channels] of [
  [[3, 32, 100], 16],
  [[1, 67, 131], 5],
]) {
  test(`[${image}] to ${channels} channels gives the patches' results`, (t) => {
    const [body, inputs] = [bodyOf((x) => patchesOf(x, 0.25)), inputsOf(image, channels)];
    t.true(readsImage(body, inputs));
    assertEager(t, body, inputs, 1e-5);
    if (!bf16Obstacle()) assertEager(t, body, inputs, 1e-2, 'bf16');
  });
}

test("one clip's neighbours, stacked along another axis, are not taken for patches", (t) => {
  const body = bodyOf((x) => {
    const padded = tf.pad(x.squeeze([3]), [
      [0, 0],
      [1, 1],
      [1, 1],
    ]);
    const shape = x.shape.slice(0, 3);
    const shifts = [0, 1, 2].flatMap((mel) => [0, 1, 2].map((time) => padded.slice([0, mel, time], shape)));
    return tf.stack([...shifts, tf.fill(shape, 1)], 3).reshape([10, -1]);
  });
  assertEager(t, body, inputsOf([1, 64, 140], 4), 1e-5);
});

test('ten images in another order are not taken for patches', (t) => {
  const body = bodyOf((x) => {
    const rows = tf.unstack(patchesOf(x).reshape([10, ...x.shape.slice(0, 3)]));
    return tf.stack([...rows.slice(0, 9).reverse(), tf.onesLike(rows[9])]).reshape([10, -1]);
  });
  const inputs = inputsOf([3, 32, 100], 4);
  t.false(readsImage(body, inputs));
  assertEager(t, body, inputs, 1e-5);
});
