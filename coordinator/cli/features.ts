import { resolve } from 'node:path';
import { findRecordings } from '../../shared/detection/recordings.js';
import { findDevices, type DeviceChoice } from '../../shared/engine/devices.js';
import { InputError } from '../../shared/errors.js';
import { prepareFeatures } from '../../shared/features/prepare.js';
import { featureCachePath } from '../../shared/paths.js';
import { loadRecipe } from '../../shared/recipe/load.js';
import { Display } from './display.js';

export interface Prepared {
  files: number;
  seconds: number;
  cache: string;
}

/** Fills the cache ahead of `train` and `evaluate`. */
export async function featuresCommand(
  recipe: string,
  paths: string[],
  options: { set?: string[]; device: DeviceChoice },
): Promise<Prepared> {
  const { features: settings } = loadRecipe(recipe, options.set);
  const { recordings, faults } = findRecordings(paths);
  if (faults.size > 0) throw new InputError([...faults.values()].join('\n'));
  const [device] = await findDevices(options.device);
  const display = new Display();
  const files = recordings.map(({ path }) => resolve(path));
  const preparation = { device, onProgress: display.showFeatures };
  const features = await prepareFeatures(files, settings, preparation).finally(() => display.close());
  const seconds = [...features.values()].reduce((sum, clip) => sum + clip.seconds, 0);
  return { files: features.size, seconds, cache: featureCachePath() };
}
