import pLimit from 'p-limit';
import { dataOptions, readDataset, recipeLayerOf, type Dataset } from '../../shared/data/dataset.js';
import type { Preparation } from '../../shared/features/prepare.js';
import type { Fields } from '../../shared/recipe/layers.js';
import type { Recipe } from '../../shared/recipe/schema.js';
import { prepareData, type PreparedData } from './data.js';

const PREPARED_KEPT = 8;
/** An extraction takes every core. */
const oneAtATime = pLimit(1);

/** A data set as one run or sweep sees it: tables are read and features found once, however many stages use them. */
export class DataSource {
  readonly recipeLayer: Fields;
  private readonly datasets = new Map<string, Dataset>();
  private readonly preparations = new Map<string, { prepared: Promise<PreparedData>; signal?: AbortSignal }>();

  constructor(
    readonly path: string,
    private readonly within?: string,
  ) {
    this.recipeLayer = recipeLayerOf(path, { within });
  }

  dataset(recipe: Recipe): Dataset {
    const options = dataOptions(recipe);
    const key = JSON.stringify(options);
    if (!this.datasets.has(key)) this.datasets.set(key, readDataset(this.path, { ...options, within: this.within }));
    return this.datasets.get(key)!;
  }

  prepared(recipe: Recipe, pretrained: Recipe | undefined, preparation: Preparation): Promise<PreparedData> {
    const { preparations } = this;
    const key = JSON.stringify([dataOptions(recipe), recipe.features, (pretrained ?? recipe).features]);
    if (!preparations.has(key)) {
      if (preparations.size >= PREPARED_KEPT) preparations.delete(preparations.keys().next().value!);
      const prepared = oneAtATime(() => prepareData(this.dataset(recipe), recipe, pretrained, preparation));
      preparations.set(key, { prepared, signal: preparation.signal });
      prepared.catch(() => preparations.delete(key));
    }
    const { prepared, signal } = preparations.get(key)!;
    return prepared.catch((error) => {
      // The stage that began it was halted, which is no reason for this one to fail.
      if (signal?.aborted && !preparation.signal?.aborted) return this.prepared(recipe, pretrained, preparation);
      throw error;
    });
  }
}
