// A data set, whatever its layout.
import type { Fields } from '../recipe/layers.js';
import type { Recipe } from '../recipe/schema.js';
import { readDataset as readDesed, type Dataset } from './desed.js';

export type { Clip, Dataset, ScoredSet } from './desed.js';

/** Plain JSON, with all of a recipe that changes what `readDataset` returns. */
export interface DataOptions {
  realStrong?: boolean;
}

export const dataOptions = ({ realStrong }: Recipe): DataOptions => ({ realStrong });

/** With `within`, no file outside that folder is read. A split that the data lacks comes back with no clips. */
export const readDataset = (path: string, options: DataOptions & { within?: string } = {}): Dataset =>
  readDesed(path, options);

/** The recipe fields that a data set's description sets. */
export const recipeLayerOf: (path: string, options?: { within?: string }) => Fields = () => ({});
