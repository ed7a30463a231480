import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { sha256 } from '../hash.js';
import { findProgram, runCommand } from './commands.js';
import { NativePart } from './part.js';

const MICROMAMBA_RELEASE = 'https://github.com/mamba-org/micromamba-releases/releases/download/2.9.0-0';

async function download(url: string): Promise<Buffer> {
  const response = await fetch(url).catch((error: Error) => {
    throw new Error(`cannot reach ${url} (${error.cause ?? error}); put micromamba, mamba or conda on PATH`);
  });
  if (!response.ok) throw new Error(`${url} answered ${response.status}`);
  return Buffer.from(await response.arrayBuffer());
}

export async function fetchMicromamba(folder: string, release: string = MICROMAMBA_RELEASE): Promise<void> {
  const url = `${release}/micromamba-linux-${process.arch === 'arm64' ? 'aarch64' : '64'}`;
  const [program, checksum] = await Promise.all([download(url), download(`${url}.sha256`)]);
  if (!checksum.toString().startsWith(sha256(program))) throw new Error(`${url} does not match its checksum`);
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, 'micromamba'), program, { mode: 0o755 });
}

const micromamba = new NativePart('micromamba', [MICROMAMBA_RELEASE], fetchMicromamba);

export function findConda(): string | undefined {
  return findProgram('micromamba') ?? findProgram('mamba') ?? findProgram('conda');
}

export async function installCondaPackages(prefix: string, specs: string[], env?: NodeJS.ProcessEnv): Promise<void> {
  let conda = findConda();
  if (!conda) {
    await micromamba.ensure();
    conda = micromamba.path('micromamba');
  }
  const channel = ['--override-channels', '--channel', 'conda-forge'];
  await runCommand(conda, ['create', '--yes', '--quiet', '--prefix', prefix, ...channel, ...specs], { env });
}

export function condaPart(name: string, specs: string[]): NativePart {
  return new NativePart(name, specs, (folder) => installCondaPackages(folder, specs));
}
