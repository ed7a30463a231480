import type { Random } from '../../shared/random.js';
import { axisOf } from './axis.js';
import { mapSpace, type Params, type Space } from './space.js';

/** The first candidate that is not among `tried`, or else any such point. Undefined once the space is used up. */
export function firstUntried(space: Space, candidates: Params[], tried: Params[], random: Random): Params | undefined {
  const axes = Object.entries(space).map(([name, dimension]) => ({ name, axis: axisOf(dimension) }));
  const size = axes.reduce((product, { axis }) => product * axis.size, 1);
  if (size > Number.MAX_SAFE_INTEGER) {
    // Ordered axes first: they tell most points apart, and cheaply.
    axes.sort((a, b) => Number(b.axis.ordered) - Number(a.axis.ordered));
    const same = (a: Params, b: Params): boolean =>
      axes.every(({ name, axis }) => axis.placeOf(a[name]) === axis.placeOf(b[name]));
    const isNew = (point: Params): boolean => !tried.some((other) => same(point, other));
    return candidates.find(isNew) ?? mapSpace(space, (dimension) => axisOf(dimension).valueAt(random.uniform()));
  }
  const numberOf = (point: Params): number =>
    axes.reduceRight((number, { name, axis }) => number * axis.size + axis.placeOf(point[name]), 0);
  const taken = new Set(tried.map(numberOf));
  const candidate = candidates.find((point) => !taken.has(numberOf(point)));
  if (candidate || taken.size >= size) return candidate;
  let number = random.below(size);
  while (taken.has(number)) number = (number + 1) % size;
  return mapSpace(space, (dimension) => {
    const axis = axisOf(dimension);
    const place = number % axis.size;
    number = (number - place) / axis.size;
    return axis.nth(place);
  });
}
