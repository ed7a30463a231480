import type { Clip, Dataset } from '../../shared/data/desed.js';
import type { ClipFeatures } from '../../shared/features/catalogue.js';
import { prepareFeatures, type Preparation } from '../../shared/features/prepare.js';
import { sha256 } from '../../shared/hash.js';
import type { FeatureSettings } from '../../shared/recipe/schema.js';

/** A data set whose features are in the cache. */
export interface PreparedData extends Dataset {
  features: Map<string, ClipFeatures>;
  /** Covers all that decides the weights and the choice of checkpoint, but not where the files are. */
  fingerprint: string;
}

export async function prepareData(
  data: Dataset,
  settings: FeatureSettings,
  preparation: Preparation,
): Promise<PreparedData> {
  const deciding = [data.strong, data.weak, data.unlabelled, data.weakHeldOut, data.tuning.clips];
  const paths = [...deciding, data.test.clips].flat().map(({ path }) => path);
  const features = await prepareFeatures(paths, settings, preparation);
  const describe = ({ path, events, tags }: Clip) => [features.get(path)!.audio, events, tags];
  return { ...data, features, fingerprint: sha256(JSON.stringify(deciding.map((clips) => clips.map(describe)))) };
}
