import { basename, join, resolve } from 'node:path';
import type { DeviceChoice } from '../../shared/engine/devices.js';
import { InputError } from '../../shared/errors.js';
import { detectWith } from '../../shared/postprocess/apply.js';
import { defaultPostProcessing } from '../../shared/postprocess/settings.js';
import { writeWhole } from '../../shared/storage/files.js';
import { clipId, formatScoreTable } from '../../shared/tables/frame-scores.js';
import { formatStrongTable, type SoundEvent } from '../../shared/tables/labels.js';
import type { WeightsName } from '../../shared/training/state.js';
import { Ensemble } from '../local/predictor.js';
import { Display } from './display.js';

export interface DetectOptions {
  device: DeviceChoice;
  scores?: string;
  weights?: WeightsName;
}

export type Detections = { filename: string; events: SoundEvent[] }[];

/** Tables name a clip by its file's name alone, so two files cannot share one. */
function clipsOf(paths: string[]): { name: string; path: string }[] {
  const seen = new Map<string, string>();
  return paths.map((path) => {
    const name = basename(path);
    if (seen.has(clipId(name))) throw new InputError(`${seen.get(clipId(name))} and ${path} have the same name`);
    seen.set(clipId(name), path);
    return { name, path: resolve(path) };
  });
}

/** The first file is a model, and so is each `.safetensors` file after it. */
export async function detectCommand(files: string[], options: DetectOptions): Promise<Detections> {
  const firstAudio = files.findIndex((file, index) => index > 0 && !file.endsWith('.safetensors'));
  if (firstAudio < 0) throw new InputError('give at least one audio file after the model');
  const ensemble = new Ensemble(files.slice(0, firstAudio), options.weights);
  const { classes, postProcessing = defaultPostProcessing(classes.length) } = ensemble;
  const display = new Display();
  const { scores } = await ensemble
    .predict(clipsOf(files.slice(firstAudio)), options.device, display.showFeatures)
    .finally(() => display.close());
  for (const [name, frames] of options.scores === undefined ? [] : scores) {
    await writeWhole(join(options.scores!, `${clipId(name)}.tsv`), [Buffer.from(formatScoreTable(frames, classes))], {
      durable: false,
    });
  }
  return [...scores].map(([filename, frames]) => ({ filename, events: detectWith(postProcessing, classes, frames) }));
}

export const formatDetections = (detections: Detections): string =>
  formatStrongTable(new Map(detections.map(({ filename, events }) => [filename, events]))).replace(/\n$/, '');
