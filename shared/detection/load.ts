import { findDevices, type DeviceChoice } from '../engine/devices.js';
import { prepareEngine } from '../engine/launch.js';
import { audioLibraries } from '../native/audio.js';
import type { WeightsName } from '../training/state.js';
import type { Detector } from './detector.js';
import { Engines } from './engines.js';
import type { Ensemble } from './ensemble.js';

export type { Detection, DetectOptions, Detector } from './detector.js';

export interface LoadOptions {
  /** `auto` takes an NVIDIA GPU if there is one. */
  device?: DeviceChoice;
  /** Instead of each model's own choice. */
  weights?: WeightsName;
}

/** The caller closes the engines. */
export async function openEnsemble(
  paths: string[],
  { device: choice = 'auto', weights }: LoadOptions,
): Promise<{ ensemble: Ensemble; engines: Engines }> {
  const [device] = await findDevices(choice);
  await prepareEngine(device);
  // The engine loads its libraries while this process loads its own.
  const engines = new Engines(device);
  try {
    return { ensemble: (await import('./ensemble.js')).readEnsemble(paths, weights), engines };
  } catch (error) {
    engines.close();
    throw error;
  }
}

/** Opens a model or a checkpoint, or several as an ensemble. Its processes run until `close`. */
export async function loadModel(paths: string | string[], options: LoadOptions = {}): Promise<Detector> {
  await audioLibraries.ensure();
  const { ensemble, engines } = await openEnsemble([paths].flat(), options);
  return new (await import('./detector.js')).Detector(ensemble, engines);
}
