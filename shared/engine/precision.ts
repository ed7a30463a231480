// TensorFlow.js has no bfloat16, so it enters while kernels are lowered: convolutions and matrix products take and
// give bfloat16, which halves the large tensors that pass through memory. The arithmetic between them, the weights,
// the norms' statistics, the GRU's state and the losses stay float32.
import { convert } from './hlo.js';
import type { Kernel, KernelTable } from './kernels/kernel.js';

export type Precision = 'f32' | 'bf16';

const NARROWED = ['BatchMatMul', 'Conv2D', 'Convolve', 'Conv2DBackpropInput', 'Conv2DBackpropFilter'];

function narrowed(kernel: Kernel): Kernel {
  return (inputs, attributes) => {
    const narrow = Object.entries(inputs).map(([name, input]) => [name, convert(input, 'bf16')]);
    const [result] = [kernel(Object.fromEntries(narrow), attributes)].flat();
    return convert(result, 'f32');
  };
}

export function withPrecision(kernels: KernelTable, precision: Precision): KernelTable {
  if (precision === 'f32') return kernels;
  return { ...kernels, ...Object.fromEntries(NARROWED.map((name) => [name, narrowed(kernels[name])])) };
}
