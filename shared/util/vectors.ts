export type Vectors = Record<string, Float32Array>;

export function mapVectors<Name extends string, From, To>(
  vectors: Record<Name, From>,
  change: (vector: From, name: Name) => To,
): Record<Name, To> {
  const entries = Object.entries<From>(vectors).map(([name, vector]) => [name, change(vector, name as Name)]);
  return Object.fromEntries(entries);
}

export const pick = <Vector>(vectors: Record<string, Vector>, names: string[]): Record<string, Vector> =>
  Object.fromEntries(names.map((name) => [name, vectors[name]]));

export function allFinite(vector: Float32Array): boolean {
  let sum = 0;
  for (let index = 0; index < vector.length; index++) sum += vector[index];
  // A float64 sum of finite float32 numbers cannot overflow.
  return Number.isFinite(sum);
}

export const bytesOf = (floats: Float32Array): Buffer =>
  Buffer.from(floats.buffer, floats.byteOffset, floats.byteLength);

/** Shares the memory where it can: bytes inside a message or a file need not start at a multiple of four. */
export function floatsOf(bytes: Uint8Array): Float32Array {
  const aligned = bytes.byteOffset % 4 === 0 ? bytes : new Uint8Array(bytes);
  return new Float32Array(aligned.buffer, aligned.byteOffset, aligned.length >> 2);
}

export function joinFloats(parts: Float32Array[]): Float32Array {
  const joined = new Float32Array(parts.reduce((length, part) => length + part.length, 0));
  let end = 0;
  for (const part of parts) joined.set(part, (end += part.length) - part.length);
  return joined;
}

/** The upper of the two middle values, when there are two. */
export const median = (values: number[]): number => values.toSorted((a, b) => a - b)[values.length >> 1];

export const norm = (values: ArrayLike<number>): number =>
  Math.sqrt(Array.from(values).reduce((sum, value) => sum + value * value, 0));

/** The norm of the error over the norm of the value. */
export function relativeError(actual: ArrayLike<number>, expected: ArrayLike<number>): number {
  if (actual.length !== expected.length) {
    throw new Error(`${actual.length} numbers, where ${expected.length} were expected`);
  }
  return norm(Array.from(expected, (value, index) => actual[index] - value)) / Math.max(norm(expected), 1e-30);
}

export const gcd = (a: number, b: number): number => (b === 0 ? a : gcd(b, a % b));
