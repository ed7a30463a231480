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
