import { existsSync, realpathSync } from 'node:fs';
import { InputError } from '../../shared/errors.js';
import { Network } from '../../shared/models/network.js';
import { fromOfficial, officialName } from '../../shared/models/official.js';
import { loadRecipe } from '../../shared/recipe/load.js';
import { writeModel } from '../../shared/storage/model-file.js';
import { readSafetensors } from '../../shared/storage/safetensors.js';

export interface Imported {
  model: string;
  classes: string[];
  parameters: number;
  notes: string[];
}

/** A state dictionary does not say how its input was made, and the wrong scale only shows as poor scores. */
const ASSUMED_INPUT =
  'the model takes 16 kHz features scaled to 0..1, as the 2021 to 2023 recipes did. Weights from DESED_task since ' +
  'April 2024 were trained on -1..1, and will score badly';

function parseClasses(list: string): string[] {
  const classes = list.split(',').map((name) => name.trim());
  if (classes.includes('')) throw new InputError(`--classes ${list}: a name is empty`);
  if (new Set(classes).size < classes.length) throw new InputError(`--classes ${list}: a name comes twice`);
  return classes;
}

export async function importCommand(path: string, options: { classes: string; out: string }): Promise<Imported> {
  const classes = parseClasses(options.classes);
  const file = readSafetensors(path);
  if (existsSync(options.out) && realpathSync(options.out) === realpathSync(path)) {
    throw new InputError(`--out ${options.out} would overwrite the input`);
  }
  const recipe = loadRecipe('baseline');
  const { entries, parameterCount } = Network.of(recipe, classes.length).layout;
  // The official Lightning checkpoint holds both networks under these prefixes; a bare state dictionary holds one.
  const paired = file.names.some((name) => name.startsWith('sed_student.'));
  const prefixes = paired ? { student: 'sed_student.', teacher: 'sed_teacher.' } : { student: '' };
  const vectors = Object.entries(prefixes).map(([name, prefix]) => {
    // Weights that the baseline lacks would be dropped, and the model would run wrongly.
    const known = new Set(entries.map((entry) => prefix + officialName(entry.name)));
    const extra = file.names.find(
      (found) => found.startsWith(prefix) && !known.has(found) && !found.endsWith('num_batches_tracked'),
    );
    if (extra) throw new InputError(`${path}: ${extra} is no part of the official baseline's CRNN`);
    return [name, fromOfficial(file, entries, prefix)];
  });
  await writeModel(options.out, { recipe, classes, use: 'student', vectors: Object.fromEntries(vectors) });
  return { model: options.out, classes, parameters: parameterCount, notes: [ASSUMED_INPUT] };
}
