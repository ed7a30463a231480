import { existsSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { readEnsemble } from '../../shared/detection/ensemble.js';
import { InputError } from '../../shared/errors.js';
import { savedModelOf } from '../../shared/export/saved-model.js';
import { stateDictionaryOf } from '../../shared/export/state-dictionary.js';
import { clipSamples, frameSeconds } from '../../shared/recipe/schema.js';
import { writeWhole } from '../../shared/storage/files.js';
import { readSafetensors, writeSafetensors } from '../../shared/storage/safetensors.js';
import type { WeightsName } from '../../shared/training/state.js';

export interface ExportOptions {
  out: string;
  format?: 'pytorch' | 'savedmodel';
  weights?: WeightsName;
}

export interface Exported extends Required<ExportOptions> {
  classes: string[];
  sampleRate: number;
  clipSamples: number;
  frameSeconds: number;
}

/** An earlier export is replaced, and nothing else: a trained model cannot be had back from its export. */
function checkTarget(out: string, format: Exported['format']): void {
  if (!existsSync(out)) return;
  const replaceable =
    format === 'savedmodel'
      ? statSync(out).isDirectory() && readdirSync(out).every((name) => name === 'saved_model.pb')
      : statSync(out).isFile() && 'sedfleet.classes' in readSafetensors(out).metadata;
  if (!replaceable) throw new InputError(`--out ${out} exists and is no earlier export; name a new one, or remove it`);
}

export async function exportCommand(path: string, { out, ...options }: ExportOptions): Promise<Exported> {
  const { classes, members, weights: use } = readEnsemble([path], options.weights);
  const [{ recipe, weights }] = members;
  const format = options.format ?? (out.endsWith('.safetensors') ? 'pytorch' : 'savedmodel');
  checkTarget(out, format);
  if (format === 'savedmodel') {
    await writeWhole(join(out, 'saved_model.pb'), [savedModelOf(recipe, classes, weights)]);
  } else {
    const tensors = stateDictionaryOf(path, recipe, classes.length, weights);
    await writeSafetensors(out, tensors, { format: 'pt', 'sedfleet.classes': JSON.stringify(classes) });
  }
  const { features } = recipe;
  const timing = { sampleRate: features.sampleRate, clipSamples: clipSamples(features) };
  return { out, format, weights: use, classes, ...timing, frameSeconds: frameSeconds(recipe) };
}

export const formatExport = ({ out, format, weights, classes, sampleRate, clipSamples }: Exported): string =>
  `Wrote the ${weights} to ${out}, as ${format === 'pytorch' ? 'a PyTorch state dictionary' : 'a SavedModel'}\n` +
  `It takes ${clipSamples} samples of mono audio at ${sampleRate} Hz, and scores ${classes.join(', ')}`;
