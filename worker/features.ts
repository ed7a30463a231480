import pLimit from 'p-limit';
import { hasFeatures, writeFeatures } from '../shared/features/files.js';
import type { Excerpt } from '../shared/training/plan.js';

const PARALLEL_FETCHES = 8;

/** Sees to it that this machine's cache holds the excerpts' features. */
export async function gatherFeatures(excerpts: Excerpt[], fetch: (hash: string) => Promise<Uint8Array>): Promise<void> {
  const missing = [...new Set(excerpts.map(({ features }) => features))].filter((hash) => !hasFeatures(hash));
  const limit = pLimit(PARALLEL_FETCHES);
  const store = async (hash: string): Promise<void> => {
    if ((await writeFeatures(await fetch(hash))) !== hash) throw new Error(`the features ${hash} arrived damaged`);
  };
  await Promise.all(missing.map((hash) => limit(store, hash))).finally(() => limit.clearQueue());
}
