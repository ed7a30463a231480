import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { ExplainedError } from '../../shared/errors.js';
import { newToken } from '../../shared/rpc/token.js';

/** In a local run's folder while it has a server, readable by its owner alone. */
export const NATS_URL_FILE = 'nats.url';

// Our end of standard input closes however this process ends, and the shell then clears up.
const GUARD = '"$0" --config "$1/nats.conf" & exec 2>&-; read -r line; kill $!; wait; rm -rf "$1"';

export interface LocalNats {
  url: string;
  stop(): Promise<void>;
}

/** A private server on loopback. It needs to keep nothing, since the store sends it all of a run's events. */
export async function startNatsServer(program: string): Promise<LocalNats> {
  const folder = mkdtempSync(join(tmpdir(), 'sedfleet-nats-'));
  const token = newToken();
  const settings = { host: '127.0.0.1', port: -1, authorization: { token }, jetstream: { store_dir: folder } };
  writeFileSync(join(folder, 'nats.conf'), JSON.stringify(settings, null, 1));
  const guard = spawn('sh', ['-c', GUARD, program, folder], { stdio: ['pipe', 'ignore', 'pipe'], detached: true });
  const exited = once(guard, 'exit');
  const stop = async (): Promise<void> => {
    guard.stdin.end();
    await exited;
  };
  let lastLine = '';
  for await (lastLine of createInterface(guard.stderr)) {
    const [, address] = /Listening for client connections on (\S+)/.exec(lastLine) ?? [];
    if (!address) continue;
    guard.stderr.resume();
    return { url: `nats://${token}@${address}`, stop };
  }
  await stop();
  throw new ExplainedError(`${program} did not start: ${lastLine}`);
}
