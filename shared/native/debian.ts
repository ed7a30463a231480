import { mkdirSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { runCommand } from './commands.js';

/** With what it needs and this machine lacks. apt gets state of its own, so it needs no root and starts no service. */
export async function unpackDebianPackage(folder: string, name: string): Promise<void> {
  const apt = join(folder, 'apt');
  const archives = join(apt, 'archives');
  for (const part of [join(apt, 'lists'), archives]) mkdirSync(join(part, 'partial'), { recursive: true });
  const settings = [`Dir::State::Lists=${apt}/lists`, `Dir::Cache=${apt}`, 'Debug::NoLocking=true'];
  const options = ['-qq', ...settings.flatMap((setting) => ['-o', setting])];
  await runCommand('apt-get', [...options, 'update']);
  await runCommand('apt-get', [
    ...options,
    'install',
    '--download-only',
    '--reinstall',
    '--no-install-recommends',
    name,
  ]);
  for (const archive of readdirSync(archives).filter((file) => file.endsWith('.deb'))) {
    await runCommand('dpkg-deb', ['--extract', join(archives, archive), folder]);
  }
  rmSync(apt, { recursive: true });
}
