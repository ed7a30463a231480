// A model and a checkpoint are one format: tensors named VECTOR/WEIGHT, and all that is needed to use them.
import { z } from 'zod';
import { bytesOf } from '../bytes.js';
import { InputError } from '../errors.js';
import { sha256 } from '../hash.js';
import { join, split } from '../models/layout.js';
import { Network } from '../models/network.js';
import { checkRecipe } from '../recipe/load.js';
import type { Recipe } from '../recipe/schema.js';
import { stateEntries, type HostState, type Weights } from '../training/state.js';
import { readSafetensors, writeSafetensors } from './safetensors.js';

const FORMAT = 1;

export type WeightsName = keyof Weights<never>;

export interface ModelFile {
  recipe: Recipe;
  classes: string[];
  /** The weights that a command uses unless it is told otherwise. */
  use: WeightsName;
  vectors: Partial<HostState>;
}

const headerSchema = z.object({
  recipe: z.unknown(),
  classes: z.array(z.string()).min(1),
  use: z.enum(['student', 'teacher']),
  /** Each vector's SHA-256, over its tensors in the order of their names. */
  vectors: z.record(z.string(), z.string()),
});

const checksum = (tensors: ReturnType<typeof split>): string =>
  sha256(...tensors.toSorted(([a], [b]) => (a < b ? -1 : 1)).map(([, { data }]) => bytesOf(data)));

const entriesFor = (recipe: Recipe, classes: string[]) => stateEntries(Network.of(recipe, classes.length).layout);

export function writeModel(path: string, { recipe, classes, use, vectors }: ModelFile): Promise<void> {
  const entries = entriesFor(recipe, classes);
  const parts = Object.entries(vectors).map(
    ([name, data]) => [name, split(entries[name as keyof HostState], data)] as const,
  );
  const header = {
    recipe,
    classes,
    use,
    vectors: Object.fromEntries(parts.map(([name, part]) => [name, checksum(part)])),
  };
  const tensors = parts.flatMap(([vector, part]) =>
    part.map(([name, tensor]) => [`${vector}/${name}`, tensor] as (typeof part)[0]),
  );
  return writeSafetensors(path, tensors, {
    'sedfleet.format': String(FORMAT),
    'sedfleet.model': JSON.stringify(header),
  });
}

function readHeader(path: string, metadata: Record<string, string>): z.infer<typeof headerSchema> {
  const format = metadata['sedfleet.format'];
  if (!format)
    throw new InputError(`${path} is not a sedfleet model; \`sedfleet import\` converts the official baseline's`);
  if (format !== String(FORMAT))
    throw new InputError(`${path} has model format ${format}, which needs a newer sedfleet`);
  try {
    return headerSchema.parse(JSON.parse(metadata['sedfleet.model']));
  } catch {
    throw new InputError(`${path}: its header is damaged`);
  }
}

export function readModel(path: string): ModelFile {
  const file = readSafetensors(path);
  const { classes, use, ...header } = readHeader(path, file.metadata);
  const recipe = checkRecipe(header.recipe, path);
  const stored = Object.entries(entriesFor(recipe, classes)).filter(([vector]) => vector in header.vectors);
  const vectors = stored.map(([vector, entries]) => {
    const data = join(entries, ({ name, shape }) => file.tensor(`${vector}/${name}`, shape));
    if (checksum(split(entries, data)) !== header.vectors[vector])
      throw new InputError(`${path}: ${vector} is damaged`);
    return [vector, data];
  });
  return { recipe, classes, use, vectors: Object.fromEntries(vectors) };
}
