import { createNode, type Value } from './graph.js';
import { add, compare, integers, operation, region, reshape, scalar, splat, subtract } from './hlo.js';

export interface Scan {
  /** Each [groups, time, ...]; the step sees [groups, ...]. */
  sequences: Value[];
  /** All that the step reads besides: a loop's body cannot reach outside itself. */
  constants: Value[];
  initial: Value;
  backwards?: boolean;
  /** The shape of each slice that the step emits. */
  emits: number[][];
  step(state: Value, slices: Value[], constants: Value[]): { state: Value; emitted: Value[] };
}

const indicesAt = (sequence: Value, time: Value): Value[] =>
  sequence.shape.map((_, axis) => (axis === 1 ? time : scalar(0, 'i32')));

function readAt(sequence: Value, time: Value): Value {
  const shape = sequence.shape.with(1, 1);
  const inputs = [sequence, ...indicesAt(sequence, time)];
  const attributes = `slice_sizes = ${integers(shape)}`;
  const slice = operation('dynamic_slice', inputs, { shape, type: sequence.type }, { attributes });
  return reshape(slice, shape.toSpliced(1, 1));
}

function writeAt(sequence: Value, time: Value, slice: Value): Value {
  const inputs = [sequence, reshape(slice, sequence.shape.with(1, 1)), ...indicesAt(sequence, time)];
  return operation('dynamic_update_slice', inputs, sequence);
}

/** One `while` loop over time. Returns the emitted slices as sequences. */
export function scan({ sequences, constants, initial, backwards, emits, step }: Scan): Value[] {
  const steps = sequences[0].shape[1];
  const blanks = emits.map((shape) => splat(0, { shape: shape.toSpliced(1, 0, steps), type: initial.type }));
  const carried = [scalar(0, 'i32'), initial, ...blanks, ...sequences, ...constants];
  const condition = region(carried, ([count]) => [compare('LT', count, steps)]);
  const body = region(carried, ([count, previous, ...rest]) => {
    const time = backwards ? subtract(steps - 1, count) : count;
    const unchanged = rest.slice(blanks.length);
    const slices = unchanged.slice(0, sequences.length).map((sequence) => readAt(sequence, time));
    const { state, emitted } = step(previous, slices, unchanged.slice(sequences.length));
    return [add(count, 1), state, ...emitted.map((slice, index) => writeAt(rest[index], time, slice)), ...unchanged];
  });
  return createNode('while', carried, carried, { regions: [condition, body] }).slice(2, 2 + blanks.length);
}
