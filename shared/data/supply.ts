import { CLIP_KINDS, type ClipKind, type Recipe } from '../recipe/schema.js';
import type { Dataset } from './dataset.js';

/** Why the data cannot fill one batch, if it cannot. */
export function shortageOf({ batch }: Recipe, data: Pick<Dataset, ClipKind>): string | undefined {
  const short = CLIP_KINDS.find((kind) => data[kind].length < batch[kind]);
  return (
    short &&
    `batch.${short} is ${batch[short]}, but the data has only ${data[short].length} ${short} clips to train on; lower it with --set`
  );
}
