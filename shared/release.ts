import { readdirSync, readFileSync } from 'node:fs';
import { sha256 } from './hash.js';
import { packagePath } from './paths.js';

export const version = (): string => JSON.parse(readFileSync(packagePath('package.json'), 'utf8')).version;

/** The version and a hash of the code that decides a result, since two checkouts of one version can differ. */
export function release(): string {
  const files = ['dist/shared', 'dist/worker', 'dist/coordinator/run'].flatMap((folder) =>
    readdirSync(packagePath(folder), { recursive: true, encoding: 'utf8' })
      .filter((file) => file.endsWith('.js'))
      .sort()
      .map((file) => packagePath(folder, file)),
  );
  const contents = [packagePath('proto/sedfleet.proto'), ...files].map((file) => readFileSync(file));
  return `${version()}+${sha256(...contents).slice(0, 10)}`;
}
