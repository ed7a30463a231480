// A gated layer takes the sigmoid of a model's largest tensors. This one has half the instructions of XLA's.
import type { Value } from '../../compiler/graph.js';
import {
  add,
  binary,
  compare,
  divide,
  multiply,
  operation,
  select,
  splat,
  subtract,
  unary,
} from '../../compiler/hlo.js';

/** 2^f for f within ±0.5, highest power first, fitted for the least relative error, which is 1e-7. */
const POWER_OF_TWO = [0.0013264727, 0.009671513, 0.055507336, 0.24022242, 0.693147, 1];
const [MANTISSA_BITS, EXPONENT_BIAS] = [23, 127];
/** The bits that these exponents give are those of 0 and of infinity. */
const [LOWEST, HIGHEST] = [-127, 128];

const bitsAs = (x: Value, type: Value['type']): Value => operation('bitcast_convert', [x], { shape: x.shape, type });

/** Each select is one instruction and passes NaN on, for which a maximum takes several. */
function clamped(x: Value): Value {
  const below = select(compare('GT', x, HIGHEST), splat(HIGHEST, x), x);
  return select(compare('LT', below, LOWEST), splat(LOWEST, x), below);
}

export function sigmoid(x: Value): Value {
  const exponent = clamped(multiply(x, -Math.LOG2E));
  const whole = unary('round_nearest_even', exponent);
  const fraction = subtract(exponent, whole);
  const [highest, ...rest] = POWER_OF_TWO;
  const mantissa = rest.reduce((sum, one) => add(multiply(sum, fraction), one), splat(highest, x));
  // The sum has the biased exponent in its lowest bits.
  const biased = bitsAs(add(whole, 2 ** MANTISSA_BITS + EXPONENT_BIAS), 'i32');
  const scale = bitsAs(binary('shift_left', biased, MANTISSA_BITS), 'f32');
  return divide(1, add(multiply(mantissa, scale), 1));
}
