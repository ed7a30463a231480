import { isDeepStrictEqual } from 'node:util';
import type { Clip, Dataset } from '../../shared/data/desed.js';
import type { ClipFeatures } from '../../shared/features/catalogue.js';
import { prepareFeatures, type Preparation } from '../../shared/features/prepare.js';
import { sha256 } from '../../shared/hash.js';
import { CLIP_KINDS, type FeatureSettings, type Recipe } from '../../shared/recipe/schema.js';

/** A data set whose features are in the cache. */
export interface PreparedData extends Dataset {
  features: Map<string, ClipFeatures>;
  /** The training clips again, for a pre-trained teacher with other features than its student's. */
  forPretrained?: { settings: FeatureSettings; features: Map<string, ClipFeatures> };
  /** Covers all that decides the weights and the choice of checkpoint, but not where the files are. */
  fingerprint: string;
}

const pathsOf = (sets: Clip[][]): string[] => sets.flat().map(({ path }) => path);

export async function prepareData(
  data: Dataset,
  recipe: Recipe,
  pretrained: Recipe | undefined,
  preparation: Preparation,
): Promise<PreparedData> {
  const training = CLIP_KINDS.map((kind) => data[kind]);
  const deciding = [...training, data.weakHeldOut, data.tuning.clips];
  const features = await prepareFeatures(pathsOf([...deciding, data.test.clips]), recipe.features, preparation);
  const describe = ({ path, events, tags }: Clip) => [features.get(path)!.audio, events, tags];
  const prepared = {
    ...data,
    features,
    fingerprint: sha256(JSON.stringify(deciding.map((clips) => clips.map(describe)))),
  };
  const settings = pretrained?.features;
  if (!settings || isDeepStrictEqual(settings, recipe.features)) return prepared;
  return {
    ...prepared,
    forPretrained: { settings, features: await prepareFeatures(pathsOf(training), settings, preparation) },
  };
}
