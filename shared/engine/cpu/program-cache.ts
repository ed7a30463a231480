// XLA keeps each module's machine code on disk, so that only a machine's first process compiles it.
import { accessSync, constants, mkdirSync, readFileSync, rmSync } from 'node:fs';
import { sha256 } from '../../hash.js';
import { cachePath } from '../../paths.js';

/** XLA tells modules apart, but not processors or settings, so those name the folder. A read-only cache keeps nothing. */
export function programCacheEnvironment(settings: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  const processor = new Set(readFileSync('/proc/cpuinfo', 'utf8').match(/^(model name|flags|Features|CPU part).*/gm));
  const folder = cachePath('programs', `cpu-${sha256(...processor, JSON.stringify(settings)).slice(0, 16)}`);
  try {
    mkdirSync(folder, { recursive: true });
    accessSync(folder, constants.W_OK);
  } catch {
    return { SEDFLEET_ENGINE_PROGRAMS: '' };
  }
  return {
    SEDFLEET_ENGINE_PROGRAMS: folder,
    TF_XLA_FLAGS: `--tf_xla_persistent_cache_directory=${JSON.stringify(folder)}`,
  };
}

/** XLA fails on an entry that a power cut has damaged. Says whether there was a cache to blame. */
export function discardPrograms(): boolean {
  const folder = process.env.SEDFLEET_ENGINE_PROGRAMS;
  if (folder) rmSync(folder, { recursive: true, force: true });
  return Boolean(folder);
}
