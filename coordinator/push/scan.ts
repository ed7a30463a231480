// Lists and hashes the local files of a data set.
import { existsSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { listFiles } from '../../shared/data/audio-folder.js';
import { confinedTo } from '../../shared/data/confine.js';
import { isFolder, type Layout } from '../../shared/data/layout.js';
import { sha256 } from '../../shared/hash.js';
import { cachePath } from '../../shared/paths.js';
import { writeWhole } from '../../shared/storage/files.js';
import { hashFile } from './hash-file.js';
import { checkCount, checkPath, type Entry } from './manifest.js';
import { partsOf, type Parts } from './parts.js';

const FILES_AT_ONCE = 8;

export interface LocalFile extends Entry {
  local: string;
}

/** Its stamp changes whenever the file does. */
type Found = Omit<LocalFile, 'hash'> & { stamp: string };

/** The files that training would see here. */
function findFiles(parts: Parts): Found[] {
  const locals = new Map<string, string>();
  for (const [path, local] of parts) {
    const names = isFolder(local) ? listFiles(local, confinedTo()) : [''];
    for (const name of names) locals.set(join(path, name), join(local, name));
    checkCount(locals.size);
  }
  return [...locals].map(([path, local]) => {
    checkPath(path);
    const { ino, size, mtimeNs, ctimeNs } = statSync(local, { bigint: true });
    return { path, local, size: Number(size), stamp: [path, ino, size, mtimeNs, ctimeNs].join() };
  });
}

/** Hashes are remembered for each data set, so that pushing again reads only what has changed. */
export async function scanFiles(
  layout: Layout,
  onProgress: (done: number, total: number) => void,
): Promise<LocalFile[]> {
  const found = findFiles(await partsOf(layout));
  const cache = cachePath('pushed', `${sha256(layout.path)}.v1.json`);
  const known = new Map<string, string>(existsSync(cache) ? JSON.parse(readFileSync(cache, 'utf8')) : []);
  const fresh = found.filter(({ stamp }) => !known.has(stamp));
  const limit = pLimit(FILES_AT_ONCE);
  let done = 0;
  async function learn({ local, size, stamp }: Found): Promise<void> {
    known.set(stamp, await hashFile(local, size));
    onProgress(++done, fresh.length);
  }
  await Promise.all(fresh.map((file) => limit(learn, file))).finally(() => limit.clearQueue());
  if (fresh.length > 0) {
    await writeWhole(cache, [Buffer.from(JSON.stringify(found.map(({ stamp }) => [stamp, known.get(stamp)])))]);
  }
  return found.map(({ stamp, ...file }) => ({ ...file, hash: known.get(stamp)! }));
}
