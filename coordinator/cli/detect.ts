import { loadModel, type LoadOptions } from '../../shared/detection/load.js';
import { InputError } from '../../shared/errors.js';
import type { Outputs } from './detect-files.js';

/** The first path is a model, and so is each `.safetensors` file after it. */
export async function detectCommand(
  paths: string[],
  options: LoadOptions & Outputs & { json?: boolean },
): Promise<void> {
  const firstAudio = paths.findIndex((path, index) => index > 0 && !path.endsWith('.safetensors'));
  if (firstAudio < 0) throw new InputError('give at least one audio file or folder after the model');
  const detector = await loadModel(paths.slice(0, firstAudio), options);
  try {
    // Only now, as the engine takes longest to start.
    const { detectInFiles, report } = await import('./detect-files.js');
    report(await detectInFiles(detector, paths.slice(firstAudio), options), options);
  } finally {
    detector.close();
  }
}
