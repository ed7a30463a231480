// A model and a checkpoint are one format: tensors named VECTOR/WEIGHT, and all that is needed to use them.
import { z } from 'zod';
import { bytesOf } from '../bytes.js';
import { InputError } from '../errors.js';
import { sha256 } from '../hash.js';
import { checkPrograms, programsOf, programsSchema } from '../models/custom/provenance.js';
import { join, split, type Entry, type NamedTensor } from '../models/layout.js';
import { postProcessingSchema, type PostProcessing } from '../postprocess/settings.js';
import type { Recipe } from '../recipe/schema.js';
import { checkRecipe } from '../recipe/stages.js';
import { stateEntries, type WeightsName } from '../training/state.js';
import { mapVectors, type Vectors } from '../training/vectors.js';
import { readSafetensors, writeSafetensors } from './safetensors.js';

const FORMAT = 1;

export interface ModelFile {
  recipe: Recipe;
  classes: string[];
  /** The weights that a command uses unless it is told otherwise. */
  use: WeightsName;
  /** Tuned for each set of weights. A checkpoint and an imported model have none. */
  postProcessing?: Partial<Record<WeightsName, PostProcessing>>;
  /** In a checkpoint: the recipe of the pre-trained teacher that it holds. */
  pretrained?: Recipe;
  vectors: Vectors;
}

const weightsName = z.enum(['student', 'teacher']);

const headerSchema = z
  .object({
    recipe: z.unknown(),
    classes: z.array(z.string()).min(1),
    use: weightsName,
    postProcessing: z.partialRecord(weightsName, postProcessingSchema).optional(),
    pretrained: z.unknown().optional(),
    programs: programsSchema.optional(),
    /** Each vector's SHA-256, over its tensors in the order of their names. */
    vectors: z.record(z.string(), z.string()),
  })
  .refine(({ use, vectors }) => use in vectors)
  .refine(({ classes, postProcessing = {} }) =>
    Object.values(postProcessing).every(({ length }) => length === classes.length),
  );

const checksum = (tensors: [string, NamedTensor][]): string =>
  sha256(...tensors.toSorted(([a], [b]) => (a < b ? -1 : 1)).map(([, { data }]) => bytesOf(data)));

const entriesOf = ({ recipe, pretrained, classes }: Omit<ModelFile, 'vectors'>): Record<string, Entry[]> =>
  stateEntries({ recipe, pretrained, classCount: classes.length });

export function writeModel(path: string, { vectors, ...description }: ModelFile): Promise<void> {
  const entries = entriesOf(description);
  const parts = mapVectors(vectors, (data, name) => split(entries[name], data));
  const tensors = Object.entries(parts).flatMap(([vector, part]) =>
    part.map(([name, tensor]): [string, NamedTensor] => [`${vector}/${name}`, tensor]),
  );
  const header = JSON.stringify({
    ...description,
    programs: programsOf(description),
    vectors: mapVectors(parts, checksum),
  });
  return writeSafetensors(path, tensors, { 'sedfleet.format': String(FORMAT), 'sedfleet.model': header });
}

function readHeader(path: string, metadata: Record<string, string>): z.infer<typeof headerSchema> {
  const format = metadata['sedfleet.format'];
  if (!format) {
    throw new InputError(`${path} is not a sedfleet model; \`sedfleet import\` converts the official baseline's`);
  }
  if (format !== String(FORMAT)) {
    throw new InputError(`${path} has model format ${format}, which needs a newer sedfleet`);
  }
  try {
    return headerSchema.parse(JSON.parse(metadata['sedfleet.model']));
  } catch {
    throw new InputError(`${path}: its header is damaged`);
  }
}

export function readModel(path: string): ModelFile {
  const file = readSafetensors(path);
  const { vectors: checksums, recipe, pretrained, programs, ...header } = readHeader(path, file.metadata);
  const description = {
    ...header,
    recipe: checkRecipe(recipe, path),
    pretrained: pretrained ? checkRecipe(pretrained, path) : undefined,
  };
  checkPrograms(path, description, programs);
  const entries = entriesOf(description);
  const vectors = mapVectors(checksums, (expected, vector) => {
    const own = entries[vector] ?? [];
    const data = join(own, ({ name, shape }) => file.tensor(`${vector}/${name}`, shape));
    if (checksum(split(own, data)) !== expected) throw new InputError(`${path}: ${vector} is damaged`);
    return data;
  });
  return { ...description, vectors };
}
