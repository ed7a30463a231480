import { isDeepStrictEqual } from 'node:util';
import type { Clip, Dataset } from '../../shared/data/dataset.js';
import { Findings } from '../../shared/data/findings.js';
import { partsOf, screen, type Survey } from '../../shared/data/screen.js';
import { InputError } from '../../shared/errors.js';
import type { ClipFeatures } from '../../shared/features/catalogue.js';
import { prepareFeatures, type Preparation } from '../../shared/features/prepare.js';
import { sha256 } from '../../shared/hash.js';
import { CLIP_KINDS, type FeatureSettings, type Recipe } from '../../shared/recipe/schema.js';

/** A data set whose features are in the cache, without the clips that their audio rules out. */
export interface PreparedData extends Dataset {
  features: Map<string, ClipFeatures>;
  /** The training clips again, for a pre-trained teacher with other features than its student's. */
  forPretrained?: { settings: FeatureSettings; features: Map<string, ClipFeatures> };
  /** Covers all that decides the weights and the choice of checkpoint, but not where the files are. */
  fingerprint: string;
}

const pathsOf = (sets: Clip[][]): string[] => sets.flat().map(({ path }) => path);

function fingerprintOf(data: Dataset, features: Map<string, ClipFeatures>): string {
  const describe = ({ path, events, tags }: Clip) => [features.get(path)!.audio, events, tags];
  const deciding = [...CLIP_KINDS.map((kind) => data[kind]), data.weakHeldOut, data.tuning.clips];
  const durations = data.tuning.clips.map(({ name }) => data.tuning.durations.get(name));
  return sha256(JSON.stringify([data.classes, durations, deciding.map((clips) => clips.map(describe))]));
}

export async function prepareData(
  listed: Dataset,
  recipe: Recipe,
  pretrained: Recipe | undefined,
  preparation: Preparation,
): Promise<PreparedData> {
  const survey: Survey = new Map();
  const features = await prepareFeatures(pathsOf(partsOf(listed).map(([, clips]) => clips)), recipe.features, {
    ...preparation,
    onUnreadable: (path, message) => survey.set(path, message),
  });
  // The features stand for the samples, whatever the files' formats and tags.
  for (const [path, clip] of features) survey.set(path, { ...clip, content: clip.features });
  const findings = new Findings();
  const data = screen(listed, survey, recipe.features, findings);
  const notes = [...new Set([...listed.notes, ...findings.notes()])];
  const emptied = CLIP_KINDS.find((kind) => listed[kind].length > 0 && data[kind].length === 0);
  if (emptied) throw new InputError([`no ${emptied} clips are left to train on:`, ...notes].join('\n'));
  const prepared = { ...data, notes, features, fingerprint: fingerprintOf(data, features) };
  const settings = pretrained?.features;
  if (!settings || isDeepStrictEqual(settings, recipe.features)) return prepared;
  const training = pathsOf(CLIP_KINDS.map((kind) => data[kind]));
  return { ...prepared, forPretrained: { settings, features: await prepareFeatures(training, settings, preparation) } };
}
