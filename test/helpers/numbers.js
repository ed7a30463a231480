import { Random } from '../../dist/shared/random.js';

export const norm = (values) => Math.sqrt(Array.from(values).reduce((sum, value) => sum + value * value, 0));

/** The norm of the error over the norm of the value. */
export function relativeError(actual, expected) {
  if (actual.length !== expected.length) {
    throw new Error(`${actual.length} numbers, where ${expected.length} were expected`);
  }
  return norm(Array.from(expected, (value, index) => actual[index] - value)) / Math.max(norm(expected), 1e-30);
}

export function assertClose(t, actual, expected, tolerance, what = 'result') {
  const error = relativeError(actual, expected);
  t.true(error <= tolerance, `${what} is off by ${error}, more than ${tolerance}`);
}

export function randomTensor(seed, shape, low = -1, high = 1) {
  const random = new Random(seed);
  const length = shape.reduce((size, axis) => size * axis, 1);
  return { shape, data: Float32Array.from({ length }, () => random.uniform(low, high)) };
}
