import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ExplainedError, messageOf } from '../errors.js';
import { sha256 } from '../hash.js';
import { nativeCachePath } from '../paths.js';

/** A native dependency, installed once into the per-user cache. */
export class NativePart {
  /** `pins` name the folder, so releases that need different versions can share one cache. */
  constructor(
    readonly name: string,
    readonly pins: string[],
    private readonly install: (folder: string) => Promise<void>,
  ) {}

  path(...parts: string[]): string {
    return nativeCachePath(`${this.name}-${sha256(...this.pins, process.arch).slice(0, 12)}`, ...parts);
  }

  get installed(): boolean {
    return existsSync(this.path('.ready'));
  }

  /** Safe to interrupt and to run in several processes at once: the mark is written last, under a lock. */
  async ensure(): Promise<void> {
    if (this.installed) return;
    mkdirSync(nativeCachePath(), { recursive: true });
    const { lock } = await import('proper-lockfile');
    const folder = this.path();
    const unlock = await lock(folder, { realpath: false, retries: { retries: 7200, factor: 1, minTimeout: 500 } });
    try {
      if (this.installed) return;
      console.error(`Setting up ${this.name} in ${folder}`);
      rmSync(folder, { recursive: true, force: true });
      await this.install(folder);
      writeFileSync(join(folder, '.ready'), `${this.pins.join('\n')}\n`);
    } catch (error) {
      throw new ExplainedError(`could not set up ${this.name}: ${messageOf(error)}`);
    } finally {
      await unlock();
    }
  }
}
