// Pooling as slices and sums rather than `reduce_window`, which XLA's CPU backend neither fuses nor vectorises.
import type { Value } from '../graph.js';
import { add, broadcastInDim, multiply, pad, range, reshape, slice } from '../hlo.js';
import type { Attributes, KernelTable } from './kernel.js';

const pair = (size: number | number[]): number[] => (typeof size === 'number' ? [size, size] : size);

/** [batch, rows, row in the window, columns, column in the window, channels] */
function windowedShape({ shape }: Value, { filterSize, strides, pad }: Attributes): number[] {
  const [height, width] = pair(filterSize);
  if (pad !== 'valid' || String(pair(strides)) !== String([height, width])) {
    throw new Error("the engine pools with 'valid' padding and strides equal to the window only");
  }
  return [shape[0], Math.floor(shape[1] / height), height, Math.floor(shape[2] / width), width, shape[3]];
}

export const poolingKernels: KernelTable = {
  AvgPool: ({ x }, attributes) => {
    const windowed = windowedShape(x, attributes);
    const [batch, rows, height, columns, width, channels] = windowed;
    const windows = reshape(slice(x, [0, 0, 0, 0], [batch, rows * height, columns * width, channels]), windowed);
    const sum = range(height)
      .flatMap((row) => range(width).map((column) => [0, 0, row, 0, column, 0]))
      .map((start) => slice(windows, start, [batch, rows, 1, columns, 1, channels]))
      .reduce((a, b) => add(a, b));
    return multiply(reshape(sum, [batch, rows, columns, channels]), 1 / (height * width));
  },

  AvgPoolGrad: ({ dy, input }, attributes) => {
    const windowed = windowedShape(input, attributes);
    const [batch, rows, height, columns, width, channels] = windowed;
    const spread = broadcastInDim(dy, windowed, [0, 1, 3, 5]);
    const covered = reshape(spread, [batch, rows * height, columns * width, channels]);
    const paddings = input.shape.map((length, axis) => [0, length - covered.shape[axis]]);
    return multiply(pad(covered, paddings), 1 / (height * width));
  },
};
