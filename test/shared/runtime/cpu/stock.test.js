// Lowerings that only large tensors get.
import * as tf from '@tensorflow/tfjs';
import test from 'ava';
import { bf16Obstacle } from '../../../../dist/shared/runtime/cpu/environment.js';
import { eagerly } from '../../../helpers/eager.js';
import { assertClose, randomTensor } from '../../../helpers/numbers.js';
import { compiled, cpuGraph, valueAndGradients } from '../../compiler/harness.js';

test("a feature map's sigmoid is right to float32's precision, out to infinity", (t) => {
  const data = Float32Array.from({ length: 2 ** 16 }, (_, at) => at / 2 ** 10 - 32);
  const ends = [NaN, Infinity, -Infinity, 1e30, -1e30, 200, -200, 0];
  data.set(ends);
  const { y } = compiled(cpuGraph, ({ x }) => ({ y: x.sigmoid() }))({ x: { shape: [4, 32, 32, 16], data } });
  t.deepEqual([...y.data.subarray(0, ends.length)], [NaN, 1, 0, 1, 0, 1, 0, 0.5]);
  // The argument's own rounding, which grows with it, moves the result as much.
  const isOff = (x, at) => Math.abs(y.data[at] * (1 + Math.exp(-x)) - 1) > 2 ** -23 * (3 + Math.max(0, -x));
  t.deepEqual(
    [...data].filter((x, at) => at >= ends.length && isOff(x, at)),
    [],
  );
});

test('long vectors are joined in order', (t) => {
  const inputs = { a: randomTensor(1, [70_001]), b: randomTensor(2, [3]) };
  const body = ({ a, b }) => ({ joined: tf.concat([b.neg(), a.mul(2), tf.zeros([5]), b]) });
  t.deepEqual(compiled(cpuGraph, body)(inputs).joined.data, eagerly(body, inputs).joined.data);
});

for (const rows of [9216, 9001, 9002]) {
  (bf16Obstacle() ? test.skip : test)(`a narrow layer's gradients over ${rows} rows, at bf16`, (t) => {
    const inputs = { x: randomTensor(1, [rows, 20]), weights: randomTensor(2, [20, 24]), bias: randomTensor(3, [24]) };
    const layer = (x, weights, bias) => x.matMul(weights).add(bias);
    const body = (given) => ({ ...valueAndGradients(layer, Object.values(given)) });
    const actual = compiled(cpuGraph, body, { precision: 'bf16' })(inputs);
    for (const [output, { data }] of Object.entries(eagerly(body, inputs))) {
      assertClose(t, actual[output].data, data, 1e-2, `output ${output}`);
    }
  });
}
