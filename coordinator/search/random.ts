import { Random } from '../../shared/random.js';
import { axisOf } from './axis.js';
import { mapSpace, type Params, type Space } from './space.js';

/** Each dimension has its own stream, so adding one leaves the others as they were. */
export const randomPoint = (space: Space, seed: number, index: number): Params =>
  mapSpace(space, (dimension, name) => axisOf(dimension).valueAt(new Random(seed, 'search', name, index).uniform()));
