import { add, binary, compare, convert, multiply, select, splat, unary } from '../hlo.js';
import { elementType, type Kernel, type KernelTable } from './kernel.js';

const unaryKernel =
  (op: string): Kernel =>
  ({ x }) =>
    unary(op, x);
const binaryKernel =
  (op: string): Kernel =>
  ({ a, b }) =>
    binary(op, a, b);
const comparison =
  (direction: Parameters<typeof compare>[0]): Kernel =>
  ({ a, b }) =>
    compare(direction, a, b);

export const elementwiseKernels: KernelTable = {
  Abs: unaryKernel('abs'),
  Exp: unaryKernel('exponential'),
  Log: unaryKernel('log'),
  LogicalNot: unaryKernel('not'),
  Neg: unaryKernel('negate'),
  Rsqrt: unaryKernel('rsqrt'),
  Sigmoid: unaryKernel('logistic'),
  Sqrt: unaryKernel('sqrt'),
  Tanh: unaryKernel('tanh'),

  Add: binaryKernel('add'),
  LogicalAnd: binaryKernel('and'),
  Maximum: binaryKernel('maximum'),
  Minimum: binaryKernel('minimum'),
  Multiply: binaryKernel('multiply'),
  Pow: binaryKernel('power'),
  RealDiv: binaryKernel('divide'),
  Sub: binaryKernel('subtract'),

  Equal: comparison('EQ'),
  Greater: comparison('GT'),
  GreaterEqual: comparison('GE'),
  Less: comparison('LT'),
  LessEqual: comparison('LE'),

  AddN: (inputs) => Object.values(inputs).reduce((sum, x) => add(sum, x)),
  Cast: ({ x }, { dtype }) => convert(x, elementType(dtype)),
  ClipByValue: ({ x }, { clipValueMin, clipValueMax }) =>
    binary('minimum', binary('maximum', x, clipValueMin), clipValueMax),
  Fill: (_, { shape, value, dtype }) => splat(value, { shape, type: elementType(dtype ?? 'float32') }),
  Identity: ({ x }) => x,
  OnesLike: ({ x }) => splat(1, x),
  Relu: ({ x }) => binary('maximum', x, 0),
  Select: ({ condition, t, e }) => select(condition, t, e),
  Square: ({ x }) => multiply(x, x),
  Step: ({ x }, { alpha }) => select(compare('GT', x, 0), splat(1, x), splat(alpha, x)),
  ZerosLike: ({ x }) => splat(0, x),
};
