// Cached features, each in a file named by the hash of its bytes.
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { ExplainedError } from '../errors.js';
import { sha256 } from '../hash.js';
import { featureCachePath } from '../paths.js';
import { writeWhole } from '../storage/files.js';

const verified = new Set<string>();

function pathOf(hash: string): string {
  if (!/^[0-9a-f]{64}$/.test(hash)) throw new ExplainedError('features are named by a SHA-256 in hexadecimal');
  return join(featureCachePath(), hash.slice(0, 2), hash);
}

export const hasFeatures = (hash: string): boolean => existsSync(pathOf(hash));

/** Not synced to disk: a file that a crash damages fails its hash, and is made again. */
export async function writeFeatures(bytes: Uint8Array): Promise<string> {
  const hash = sha256(bytes);
  await writeWhole(pathOf(hash), [bytes], { durable: false });
  return hash;
}

export function readFeatures(hash: string): Buffer {
  const path = pathOf(hash);
  const bytes = existsSync(path) ? readFileSync(path) : undefined;
  if (bytes && (verified.has(hash) || sha256(bytes) === hash)) {
    verified.add(hash);
    return bytes;
  }
  rmSync(path, { force: true });
  throw new ExplainedError(`the cached features ${path} are damaged or gone; the same command again remakes them`);
}
