// StableHLO has no erf, so the normal distribution is worked out with one exponential and one division.
import type { Value } from '../graph.js';
import { add, compare, divide, multiply, select, subtract, unary } from '../hlo.js';
import type { KernelTable } from './kernel.js';

// Abramowitz and Stegun's formula 26.2.17, highest power first. The tail is off by less than 7.5e-8.
const TAIL_SCALE = 0.2316419;
const TAIL_COEFFICIENTS = [1.330274429, -1.821255978, 1.781477937, -0.356563782, 0.31938153];

function standardNormal(x: Value): { density: Value; cumulative: Value } {
  const density = multiply(unary('exponential', multiply(multiply(x, x), -0.5)), (2 * Math.PI) ** -0.5);
  const t = divide(1, add(multiply(unary('abs', x), TAIL_SCALE), 1));
  const [highest, ...rest] = TAIL_COEFFICIENTS;
  const series = rest.reduce((sum, coefficient) => multiply(add(sum, coefficient), t), multiply(t, highest));
  const tail = multiply(density, series);
  return { density, cumulative: select(compare('LT', x, 0), tail, subtract(1, tail)) };
}

export const geluKernels: KernelTable = {
  Gelu: ({ x }) => multiply(x, standardNormal(x).cumulative),
  GeluSlope: ({ x }) => {
    const { density, cumulative } = standardNormal(x);
    return add(cumulative, multiply(x, density));
  },
};
