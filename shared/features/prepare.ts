import type { Device } from '../engine/devices.js';
import { launchEngine, prepareEngine } from '../engine/launch.js';
import { InputError } from '../errors.js';
import { audioLibraries } from '../native/audio.js';
import type { FeatureSettings } from '../recipe/schema.js';
import { Catalogue, type ClipFeatures } from './catalogue.js';
import type { ExtractService } from './extract-process.js';

const REFUSALS_SHOWN = 10;

export interface Preparation {
  device: Device;
  onProgress(done: number, total: number): void;
  signal?: AbortSignal;
  /** Hears of each file that cannot be read, which is then left out instead of stopping the rest. */
  onUnreadable?(path: string, message: string): void;
}

async function extract(paths: string[], settings: FeatureSettings, { device, onProgress, signal }: Preparation) {
  await audioLibraries.ensure();
  await prepareEngine(device);
  signal?.throwIfAborted();
  // One thread a clip, so that features are the same on any number of cores.
  const engine = launchEngine<ExtractService>(new URL('extract-process.js', import.meta.url), device, 1);
  const close = (): void => engine.close();
  signal?.addEventListener('abort', close);
  try {
    onProgress(0, paths.length);
    return await engine.call('extract', { paths, settings, device: device.kind }, (done) => {
      const percent = (count: number): number => Math.floor((100 * count) / paths.length);
      if (percent(done) > percent(done - 1)) onProgress(done, paths.length);
    });
  } finally {
    signal?.removeEventListener('abort', close);
    close();
  }
}

/** Sees to it that the cache holds each audio file's features. Only their names come back. */
export async function prepareFeatures(
  paths: string[],
  settings: FeatureSettings,
  preparation: Preparation,
): Promise<Map<string, ClipFeatures>> {
  const catalogue = new Catalogue(settings, preparation.device.kind);
  const known = new Map<string, ClipFeatures | string | undefined>();
  try {
    for (const path of paths) known.set(path, catalogue.byPath(path));
  } finally {
    catalogue.close();
  }
  const missing = [...known.keys()].filter((path) => !known.get(path));
  if (missing.length > 0) {
    (await extract(missing, settings, preparation)).forEach((result, index) => known.set(missing[index], result));
  }
  for (const [path, result] of known) {
    if (typeof result !== 'string' || !preparation.onUnreadable) continue;
    preparation.onUnreadable(path, result);
    known.delete(path);
  }
  const refusals = [...known.values()].filter((result) => typeof result === 'string');
  if (refusals.length > REFUSALS_SHOWN) {
    refusals.splice(REFUSALS_SHOWN, Infinity, `and ${refusals.length - REFUSALS_SHOWN} more files`);
  }
  if (refusals.length > 0) throw new InputError(refusals.join('\n'));
  return known as Map<string, ClipFeatures>;
}
