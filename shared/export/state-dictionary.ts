import { isDeepStrictEqual } from 'node:util';
import { InputError } from '../errors.js';
import type { NamedTensor } from '../models/layout.js';
import { Network } from '../models/network.js';
import { toOfficial } from '../models/official.js';
import { loadRecipe } from '../recipe/load.js';
import type { Recipe } from '../recipe/schema.js';

/** What a state dictionary cannot say, and PyTorch would take from the official recipe without complaint. */
function officialParts({ model, features }: Recipe): Record<string, unknown> {
  const fields = Object.entries({ model, features }).flatMap(([part, settings]) =>
    Object.entries(settings).map(([name, value]) => [`${part}.${name}`, value]),
  );
  return Object.fromEntries(fields.filter(([field]) => !['model.dropout', 'features.clipSeconds'].includes(field)));
}

/** The official baseline's CRNN's tensors. Any other model is refused, under the name `path`. */
export function stateDictionaryOf(
  path: string,
  recipe: Recipe,
  classCount: number,
  weights: Float32Array,
): [string, NamedTensor][] {
  const [own, official] = [recipe, loadRecipe('baseline')].map(officialParts);
  const field = Object.keys({ ...official, ...own }).find((name) => !isDeepStrictEqual(own[name], official[name]));
  if (field) {
    const [found, wanted] = [own, official].map((parts) => JSON.stringify(parts[field]) ?? 'unset');
    throw new InputError(
      `${path} is not the official baseline: its ${field} is ${found}, not ${wanted}; --format savedmodel takes any model`,
    );
  }
  return toOfficial(Network.of(recipe, classCount).layout.entries, weights);
}
