import { existsSync, realpathSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { InputError } from '../errors.js';

/** Gives a path back absolute, or refuses it. */
export type Confine = (path: string) => string;

const isInside = (path: string, folder: string): boolean => join(path, '/').startsWith(join(folder, '/'));

/** What does not exist is judged by the nearest folder that does, so that a refusal tells nothing of the outside. */
const realPlace = (path: string): string => (existsSync(path) ? realpathSync.native(path) : realPlace(dirname(path)));

/** Refuses what lies outside `within` once links are followed. Without `within` it refuses nothing. */
export function confinedTo(within?: string): Confine {
  const root = within === undefined ? undefined : realpathSync.native(within);
  return (path) => {
    const absolute = resolve(path);
    if (root && !isInside(realPlace(absolute), root)) throw new InputError(`${path} leads outside the data folder`);
    return absolute;
  };
}
