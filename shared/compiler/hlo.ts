// Builds StableHLO operations. Each builder works out its result's shape and drops what would do nothing.
import { backend_util } from './tfjs.js';
import {
  createNode,
  parameter,
  sameShape,
  sizeOf,
  type ElementType,
  type Graph,
  type Node,
  type TensorType,
  type Value,
} from './graph.js';

export const range = (length: number): number[] => Array.from({ length }, (_, index) => index);
export const integers = (values: number[]): string => `array<i64${values.length > 0 ? ': ' : ''}${values.join(', ')}>`;

export function operation(op: string, inputs: Value[], result: TensorType, details: Partial<Node> = {}): Value {
  return createNode(op, inputs, [result], details)[0];
}

/** Raw little-endian bytes keep every digit, and infinities. */
function denseAttribute(values: ArrayLike<number>, { shape, type }: TensorType): string {
  const array = type === 'i32' ? Int32Array.from(values) : Float32Array.from(values);
  return `value = dense<"0x${Buffer.from(array.buffer).toString('hex')}"> : tensor<${[...shape, type].join('x')}>`;
}

export function splat(value: number, { shape, type }: TensorType): Value {
  if (type !== 'f32' && type !== 'i32') return convert(splat(value, { shape, type: 'f32' }), type);
  const attributes = denseAttribute([value], { shape: [], type });
  return broadcastInDim(operation('constant', [], { shape: [], type }, { attributes, splat: value }), shape, []);
}

export const scalar = (value: number, type: ElementType = 'f32'): Value => splat(value, { shape: [], type });

export function constant(values: ArrayLike<number>, { shape, type }: TensorType): Value {
  if (type === 'i1') return convert(constant(values, { shape, type: 'i32' }), type);
  // The gradients of sum and mean make input-sized tensors of ones.
  if (Array.prototype.every.call(values, (value) => value === values[0])) return splat(values[0] ?? 0, { shape, type });
  return operation(
    'constant',
    [],
    { shape, type },
    { attributes: denseAttribute(values, { shape, type }), elements: values },
  );
}

export function broadcastInDim(x: Value, shape: number[], axes: number[]): Value {
  if (sameShape(x.shape, shape)) return x;
  const details = { attributes: `broadcast_dimensions = ${integers(axes)}`, splat: x.node.splat };
  return operation('broadcast_in_dim', [x], { shape, type: x.type }, details);
}

/** NumPy's rule: trailing axes line up. */
export function broadcastTo(x: Value, shape: number[]): Value {
  return broadcastInDim(x, shape, range(shape.length).slice(shape.length - x.shape.length));
}

function broadcastAll(...values: Value[]): Value[] {
  const shape = values.map((value) => value.shape).reduce((a, b) => backend_util.assertAndGetBroadcastShape(a, b));
  return values.map((value) => broadcastTo(value, shape));
}

export const unary = (op: string, x: Value): Value => operation(op, [x], x);

type Operand = Value | number;

function operands(a: Operand, b: Operand): Value[] {
  const { type } = (typeof a === 'number' ? b : a) as Value;
  return broadcastAll(...[a, b].map((operand) => (typeof operand === 'number' ? scalar(operand, type) : operand)));
}

const IDENTITIES: Record<string, number> = { add: 0, multiply: 1 };

export function binary(op: string, a: Operand, b: Operand): Value {
  const [left, right] = operands(a, b);
  if (op in IDENTITIES && right.node.splat === IDENTITIES[op]) return left;
  if (op in IDENTITIES && left.node.splat === IDENTITIES[op]) return right;
  return operation(op, [left, right], left);
}

export const add = (a: Operand, b: Operand): Value => binary('add', a, b);
export const subtract = (a: Operand, b: Operand): Value => binary('subtract', a, b);
export const multiply = (a: Operand, b: Operand): Value => binary('multiply', a, b);
export const divide = (a: Operand, b: Operand): Value => binary('divide', a, b);

export function compare(direction: 'EQ' | 'NE' | 'LT' | 'LE' | 'GT' | 'GE', a: Operand, b: Operand): Value {
  const inputs = operands(a, b);
  const attributes = `comparison_direction = #stablehlo<comparison_direction ${direction}>`;
  return operation('compare', inputs, { shape: inputs[0].shape, type: 'i1' }, { attributes });
}

export function select(condition: Value, whenTrue: Value, whenFalse: Value): Value {
  const inputs = broadcastAll(condition, whenTrue, whenFalse);
  return operation('select', inputs, inputs[1]);
}

const isWidened = ({ node, type }: Value): boolean =>
  type === 'f32' && node.op === 'convert' && node.inputs[0].type === 'bf16';

export function convert(x: Value, type: ElementType): Value {
  if (x.type === type) return x;
  // Widening loses nothing, so narrowing again gives the value back.
  if (type === 'bf16' && isWidened(x)) return x.node.inputs[0];
  // A tensor has one narrow copy, whatever shapes it is read in.
  if (type === 'bf16' && x.node.op === 'reshape') return reshape(convert(x.node.inputs[0], type), x.shape);
  return operation('convert', [x], { shape: x.shape, type });
}

export function iota(shape: number[], axis: number): Value {
  return operation('iota', [], { shape, type: 'i32' }, { attributes: `iota_dimension = ${axis} : i64` });
}

export function reshape(x: Value, shape: number[]): Value {
  if (sizeOf(shape) !== sizeOf(x.shape)) throw new Error(`cannot reshape [${x.shape}] to [${shape}]`);
  if (sameShape(x.shape, shape)) return x;
  if (x.node.splat !== undefined) return splat(x.node.splat, { shape, type: x.type });
  if (x.node.op === 'reshape') return reshape(x.node.inputs[0], shape);
  // Widening stays outermost, where `convert` can see it.
  if (isWidened(x)) return convert(reshape(x.node.inputs[0], shape), x.type);
  return operation('reshape', [x], { shape, type: x.type });
}

/** A reshape copies nothing, so only what lies behind one is stored. */
export const behindReshape = (value: Value): Value =>
  value.node.op === 'reshape' ? behindReshape(value.node.inputs[0]) : value;

/** What `x` was before it was reshaped or stored in another precision. */
export function sourceOf(x: Value): Value {
  const { node } = behindReshape(x);
  const isRounding =
    node.op === 'convert' && [...node.inputs, ...node.outputs].every(({ type }) => ['f32', 'bf16'].includes(type));
  return isRounding ? sourceOf(node.inputs[0]) : behindReshape(x);
}

export function transpose(x: Value, order: number[]): Value {
  const result = { shape: order.map((axis) => x.shape[axis]), type: x.type };
  return operation('transpose', [x], result, { attributes: `permutation = ${integers(order)}` });
}

export function reverse(x: Value, axes: number[]): Value {
  return operation('reverse', [x], x, { attributes: `dimensions = ${integers(axes)}` });
}

export function slice(x: Value, starts: number[], shape: number[], steps = shape.map(() => 1)): Value {
  if (sameShape(x.shape, shape) && steps.every((step) => step === 1)) return x;
  const limits = integers(starts.map((start, axis) => start + (shape[axis] - 1) * steps[axis] + 1));
  const attributes = `start_indices = ${integers(starts)}, limit_indices = ${limits}, strides = ${integers(steps)}`;
  return operation('slice', [x], { shape, type: x.type }, { attributes });
}

export function sliceAxis(x: Value, axis: number, start: number, length: number): Value {
  return slice(x, x.shape.map(() => 0).with(axis, start), x.shape.with(axis, length));
}

export function concatenate(parts: Value[], axis: number): Value {
  if (parts.length === 1) return parts[0];
  const length = parts.reduce((sum, part) => sum + part.shape[axis], 0);
  const result = { shape: parts[0].shape.with(axis, length), type: parts[0].type };
  return operation('concatenate', parts, result, { attributes: `dimension = ${axis} : i64` });
}

/** Joins all replicas' values along the first axis. */
export function allGather(x: Value, replicas: number): Value {
  const groups = `dense<[[${range(replicas).join(', ')}]]> : tensor<1x${replicas}xi64>`;
  const result = { shape: x.shape.with(0, replicas * x.shape[0]), type: x.type };
  return operation('all_gather', [x], result, { attributes: `all_gather_dim = 0 : i64, replica_groups = ${groups}` });
}

/** `gaps` go between neighbouring elements. */
export function pad(x: Value, paddings: number[][], value = 0, gaps = x.shape.map(() => 0)): Value {
  const shape = x.shape.map(
    (length, axis) => paddings[axis][0] + length + (length - 1) * gaps[axis] + paddings[axis][1],
  );
  if ([...paddings.flat(), ...gaps].every((length) => length === 0)) return x;
  const [low, high] = [0, 1].map((side) => integers(paddings.map((padding) => padding[side])));
  const attributes = `edge_padding_low = ${low}, edge_padding_high = ${high}, interior_padding = ${integers(gaps)}`;
  return operation('pad', [x, scalar(value, x.type)], { shape, type: x.type }, { attributes });
}

export function region(types: TensorType[], body: (parameters: Value[]) => Value[]): Graph {
  const parameters = types.map(parameter);
  return { parameters, results: body(parameters) };
}

type Reduction = 'add' | 'maximum' | 'minimum';

const EXTREMES: Partial<Record<ElementType, number[]>> = { i32: [-(2 ** 31), 2 ** 31 - 1], i1: [0, 1] };

function reductionStart(op: Reduction, type: ElementType): Value {
  const [lowest, highest] = EXTREMES[type] ?? [-Infinity, Infinity];
  return scalar({ add: 0, maximum: lowest, minimum: highest }[op], type);
}

const reducers = new Map<string, Graph>();

export function reduce(op: Reduction, x: Value, axes: number[]): Value {
  const shape = x.shape.filter((_, axis) => !axes.includes(axis));
  if (sizeOf(shape) === sizeOf(x.shape)) return reshape(x, shape);
  // One region an operator, so that equal reductions can be merged.
  const element = { shape: [], type: x.type };
  const reducer = reducers.get(op + x.type) ?? region([element, element], ([a, b]) => [binary(op, a, b)]);
  reducers.set(op + x.type, reducer);
  const details = {
    attributes: `dimensions = ${integers(axes)}`,
    regions: [reducer],
    summedAxes: op === 'add' ? axes : undefined,
  };
  return operation('reduce', [x, reductionStart(op, x.type)], { shape, type: x.type }, details);
}

/** Reduces several tensors of one shape in one operation, which a GPU runs as one pass over what they are made from. */
export function reduceTogether(operands: Value[], starts: Value[], reducer: Graph, axes: number[]): Value[] {
  const results = operands.map(({ shape, type }) => ({ shape: shape.filter((_, axis) => !axes.includes(axis)), type }));
  const details = { attributes: `dimensions = ${integers(axes)}`, regions: [reducer] };
  return createNode('reduce', [...operands, ...starts], results, details);
}

export function sumEach(terms: Value[], axes: number[]): Value[] {
  const zeros = terms.map(({ type }) => scalar(0, type));
  const reducer = region([...zeros, ...zeros], (both) => terms.map((_, at) => add(both[at], both[terms.length + at])));
  return reduceTogether(terms, zeros, reducer, axes);
}

export interface Product {
  transposeA?: boolean;
  transposeB?: boolean;
  /** Forbids a GPU's TF32 rounding. */
  exact?: boolean;
}

/** [..., M, K] x [..., K, N], with equal leading axes. */
export function matMul(a: Value, b: Value, { transposeA, transposeB, exact }: Product = {}): Value {
  const rows = a.shape.length - 2;
  const batch = range(rows);
  const [innerA, outerA] = transposeA ? [rows, rows + 1] : [rows + 1, rows];
  const [innerB, outerB] = transposeB ? [rows + 1, rows] : [rows, rows + 1];
  const batching = rows > 0 ? `lhs_batching_dimensions = [${batch}], rhs_batching_dimensions = [${batch}], ` : '';
  const axes = `${batching}lhs_contracting_dimensions = [${innerA}], rhs_contracting_dimensions = [${innerB}]`;
  const precision = `#stablehlo<precision ${exact ? 'HIGHEST' : 'DEFAULT'}>`;
  const attributes = `dot_dimension_numbers = #stablehlo.dot<${axes}>, precision_config = [${precision}, ${precision}]`;
  const shape = [...a.shape.slice(0, rows), a.shape[outerA], b.shape[outerB]];
  return operation('dot_general', [a, b], { shape, type: a.type }, { attributes });
}
