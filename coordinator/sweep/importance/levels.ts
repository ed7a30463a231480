// A searched setting as a few levels, each with its part of the range that was tried.
import { median } from '../../../shared/util/vectors.js';
import type { Dimension } from '../../store/records.js';
import { axisOf } from '../samplers/axis.js';
import { mean } from '../trials.js';

/** More ordered values than this are gathered into so many equal stretches of their scale. */
const MOST_LEVELS = 32;

export interface Level {
  value: unknown;
  /** On the setting's own scale, which may be logarithmic. */
  position: number;
  /** These add up to 1, whichever levels the search favoured. */
  weight: number;
}

export interface Setting {
  ordered: boolean;
  levels: Level[];
  /** Each trial's level. */
  levelOf: Uint16Array;
}

/** Listed numbers are evenly spaced in their order, as each is as likely as the next. */
function scaleOf(dimension: Dimension): { ordered: boolean; positionOf(value: unknown): number } {
  const { values } = dimension;
  if (!values?.every((value) => typeof value === 'number')) return axisOf(dimension);
  return { ...axisOf({ values: values.toSorted((a, b) => a - b) }), ordered: true };
}

/** Each position stands for what is nearer to it than to its neighbours. */
function widthsAround(positions: number[], [least, most]: number[]): number[] {
  const at = (index: number): number => positions.at(index)!;
  const padded = [2 * at(0) - at(1), ...positions, 2 * at(-1) - at(-2)];
  const edge = (index: number): number => Math.max(least, Math.min(most, (padded[index] + padded[index + 1]) / 2));
  return positions.map((_, index) => edge(index + 1) - edge(index));
}

/** There is none if all the trials have one value. */
export function settingOf(dimension: Dimension, values: unknown[]): Setting | undefined {
  const { ordered, positionOf } = scaleOf(dimension);
  const positions = values.map(positionOf);
  const distinct = [...new Set(positions)].sort((a, b) => a - b);
  if (distinct.length < 2) return undefined;
  const [low, span] = [distinct[0], distinct.at(-1)! - distinct[0]];
  const stretchOf = (position: number): number =>
    Math.min(MOST_LEVELS - 1, Math.floor((MOST_LEVELS * (position - low)) / span));
  const keys = ordered && distinct.length > MOST_LEVELS ? positions.map(stretchOf) : positions;
  const members = new Map([...new Set(keys)].sort((a, b) => a - b).map((key): [number, number[]] => [key, []]));
  keys.forEach((key, trial) => members.get(key)!.push(trial));
  const groups = [...members.values()];

  const centres = groups.map((trials) => mean(trials.map((trial) => positions[trial])));
  // A grid's bounds are points like its others, and count as much.
  const widths = ordered ? widthsAround(centres, dimension.points ? [-1, 2] : [0, 1]) : centres.map(() => 1);
  const total = widths.reduce((sum, width) => sum + width);
  const levelOf = new Uint16Array(values.length);
  const levels = groups.map((trials, level): Level => {
    for (const trial of trials) levelOf[trial] = level;
    const value = ordered ? median(trials.map((trial) => values[trial] as number)) : values[trials[0]];
    return { value, position: centres[level], weight: widths[level] / total };
  });
  return { ordered, levels, levelOf };
}
