// Compiled programs on disk. An entry is the SHA-256 of a serialised executable, in hex, and then that executable.
import { closeSync, existsSync, mkdirSync, openSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import koffi from 'koffi';
import { ExplainedError } from '../../errors.js';
import { sha256 } from '../../hash.js';
import { cachePath } from '../../paths.js';
import type { Client } from './client.js';
import { PjrtError } from './errors.js';

const CHECKSUM_LENGTH = 64;
const LOCK_EXCLUSIVE = 2;

const flock = koffi.load('libc.so.6').func('int flock(int descriptor, int operation)');

/** The kernel's lock needs no event loop, which a compilation blocks, and ends with a process that is killed. */
function whileLocked<Result>(path: string, work: () => Result): Result {
  const descriptor = openSync(path, 'a');
  try {
    while (flock(descriptor, LOCK_EXCLUSIVE) !== 0) {
      const errno = koffi.errno();
      if (errno !== koffi.os.errno.EINTR) throw new ExplainedError(`cannot lock ${path}: errno ${errno}`);
    }
    return work();
  } finally {
    closeSync(descriptor);
  }
}

export class ProgramCache {
  /** `compiler` names all but the module that a compiled program depends on. */
  constructor(
    private readonly client: Client,
    private readonly compiler: string,
  ) {}

  /** Of those who ask at once, one compiles and the rest load its result: two compilations may differ. */
  executableFor(module: string): bigint {
    mkdirSync(cachePath('programs'), { recursive: true });
    const path = cachePath('programs', sha256(this.compiler, module));
    return whileLocked(`${path}.lock`, () => this.load(path) ?? this.compileTo(path, module));
  }

  private load(path: string): bigint | undefined {
    if (!existsSync(path)) return undefined;
    const entry = readFileSync(path);
    const bytes = entry.subarray(CHECKSUM_LENGTH);
    if (entry.toString('latin1', 0, CHECKSUM_LENGTH) !== sha256(bytes)) return undefined;
    try {
      return this.client.deserialize(bytes);
    } catch (error) {
      // A full or lost device is no fault of the entry, which others may be running.
      if (error instanceof PjrtError && error.kind === 'other') return undefined;
      throw error;
    }
  }

  private compileTo(path: string, module: string): bigint {
    const executable = this.client.compile(module);
    try {
      const bytes = this.client.serialize(executable);
      writeFileSync(`${path}.partial`, Buffer.concat([Buffer.from(sha256(bytes)), bytes]));
      renameSync(`${path}.partial`, path);
      return executable;
    } catch (error) {
      this.client.destroyExecutable(executable);
      throw error;
    }
  }
}
