import { findProgram } from './commands.js';
import { installCondaPackages } from './conda.js';
import { unpackDebianPackage } from './debian.js';
import { NativePart } from './part.js';

const natsServer = new NativePart('nats-server', ['nats-server'], (folder) =>
  installCondaPackages(folder, ['nats-server']).catch(() => unpackDebianPackage(folder, 'nats-server')),
);

export function findNatsServer(): string | undefined {
  const own = natsServer.installed ? ['bin', 'usr/sbin', 'usr/bin'].map((folder) => natsServer.path(folder)) : [];
  return findProgram('nats-server', own);
}

export async function ensureNatsServer(): Promise<void> {
  if (!findNatsServer()) await natsServer.ensure();
}
