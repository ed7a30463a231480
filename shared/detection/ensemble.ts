import { InputError } from '../errors.js';
import { outputMismatch } from '../models/compatible.js';
import type { PostProcessing } from '../postprocess/settings.js';
import { readModel } from '../storage/model-file.js';
import type { WeightsName } from '../training/state.js';
import type { Member } from './engine-process.js';
import type { ClipScores } from './overlap.js';

/** One model, or several with the same classes and frame rate. */
export interface Ensemble {
  classes: string[];
  /** These two are the first model's. */
  weights: WeightsName;
  postProcessing?: PostProcessing;
  members: Member[];
}

export function readEnsemble(paths: string[], weights?: WeightsName): Ensemble {
  if (paths.length === 0) throw new InputError('give at least one model');
  const models = paths.map((path) => readModel(path));
  const [first] = models;
  const members = models.map((model, index) => {
    const use = weights ?? model.use;
    const fault = model.vectors[use] ? outputMismatch(model, first, paths[0]) : `holds no ${use}`;
    if (fault) throw new InputError(`${paths[index]} ${fault}`);
    return { recipe: model.recipe, classCount: model.classes.length, weights: model.vectors[use] };
  });
  const use = weights ?? first.use;
  return { classes: first.classes, weights: use, postProcessing: first.postProcessing?.[use], members };
}

/** Models with different clip lengths can differ by a frame at the end, which is dropped. */
export function averaged(members: ClipScores[]): ClipScores {
  if (members.length === 1) return members[0];
  const { boundaries, values, tags } = members.reduce((a, b) => (b.values.length < a.values.length ? b : a));
  const mean = (field: 'values' | 'tags') => (_: number, at: number) =>
    members.reduce((sum, member) => sum + member[field][at], 0) / members.length;
  return { boundaries, values: values.map(mean('values')), tags: tags.map(mean('tags')) };
}
