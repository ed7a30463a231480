// The official baseline's tensor names and PyTorch's layouts.
import { InputError } from '../errors.js';
import type { TensorFile } from '../storage/safetensors.js';
import { join, split, type Entry, type NamedTensor } from './layout.js';

const SUFFIXES: Record<string, string> = {
  weights: 'weight',
  bias: 'bias',
  scale: 'weight',
  shift: 'bias',
  mean: 'running_mean',
  variance: 'running_var',
};
const MODULES: Record<string, string> = {
  conv: 'conv#',
  norm: 'batchnorm#',
  gate: 'glu#.linear',
  classifier: 'dense',
  attention: 'dense_softmax',
};

export function officialName(name: string): string {
  const parts = name.split('.');
  const suffix = SUFFIXES[parts.at(-1)!];
  const [, kind, index] = /^([a-z]+)(\d*)$/.exec(parts[0])!;
  if (kind === 'block') return `cnn.cnn.${MODULES[parts[1]].replace('#', index)}.${suffix}`;
  if (kind !== 'gru') return `${MODULES[kind]}.${suffix}`;
  return `rnn.rnn.${suffix}_${parts[2] === 'input' ? 'ih' : 'hh'}_l${index}${parts[1] === 'backward' ? '_reverse' : ''}`;
}

/** PyTorch's axes are ours backwards: [out, in, time, mel] against [mel, time, in, out]. */
export function reversedAxes(data: Float32Array, shape: number[]): Float32Array {
  return data.map((_, index) => {
    let source = 0;
    for (let axis = shape.length - 1, rest = index; axis >= 0; rest = Math.floor(rest / shape[axis--])) {
      source = source * shape[axis] + (rest % shape[axis]);
    }
    return data[source];
  });
}

/** PyTorch's norms fill in the count of batches, which a dictionary without version notes need not have. */
export const toOfficial = (entries: Entry[], weights: Float32Array): [string, NamedTensor][] =>
  split(entries, weights).map(([name, { shape, data }]) => [
    officialName(name),
    { shape: shape.toReversed(), data: reversedAxes(data, shape.toReversed()) },
  ]);

/** A weight vector from a PyTorch state dictionary whose names begin with `prefix`. */
export function fromOfficial(file: TensorFile, entries: Entry[], prefix = ''): Float32Array {
  return join(entries, ({ name, shape }) => {
    const data = file.tensor(prefix + officialName(name), shape.toReversed());
    if (!data.every(Number.isFinite)) {
      throw new InputError(`${prefix}${officialName(name)} holds numbers that are not finite`);
    }
    return reversedAxes(data, shape);
  });
}
