import { mkdirSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { findProgram, runCommand } from './commands.js';
import { installCondaPackages } from './conda.js';
import { NativePart } from './part.js';

/** Unpacks Debian's package with apt state of its own, so it needs no root and starts no service. */
async function unpackDebianPackage(folder: string): Promise<void> {
  const apt = join(folder, 'apt');
  mkdirSync(join(apt, 'lists/partial'), { recursive: true });
  const options = ['-qq', '-o', `Dir::State::Lists=${apt}/lists`, '-o', `Dir::Cache=${apt}`];
  await runCommand('apt-get', [...options, 'update']);
  await runCommand('apt-get', [...options, 'download', 'nats-server'], { cwd: apt });
  const [archive] = readdirSync(apt).filter((name) => name.endsWith('.deb'));
  await runCommand('dpkg-deb', ['--extract', join(apt, archive), folder]);
  rmSync(apt, { recursive: true });
}

const natsServer = new NativePart('nats-server', ['nats-server'], (folder) =>
  installCondaPackages(folder, ['nats-server']).catch(() => unpackDebianPackage(folder)),
);

export function findNatsServer(): string | undefined {
  const own = natsServer.installed ? ['bin', 'usr/sbin', 'usr/bin'].map((folder) => natsServer.path(folder)) : [];
  return findProgram('nats-server', own);
}

export async function ensureNatsServer(): Promise<void> {
  if (!findNatsServer()) await natsServer.ensure();
}
