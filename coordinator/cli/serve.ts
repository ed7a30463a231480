import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { findDevices, type DeviceChoice } from '../../shared/engine/devices.js';
import { InputError } from '../../shared/errors.js';
import { stopSignal } from '../../shared/process/signals.js';
import { newToken, readToken } from '../../shared/rpc/token.js';
import { writeWhole } from '../../shared/storage/files.js';
import { startCoordinator } from '../coordinator.js';
import { printable } from './display.js';

export interface ServeOptions {
  data: string;
  out: string;
  listen: string;
  device: DeviceChoice;
  nats?: string;
  tokenFile?: string;
}

/** Without a token from the user, the coordinator makes one and keeps it in its folder. */
async function tokenFileFor({ tokenFile, out }: ServeOptions): Promise<string | undefined> {
  if (tokenFile !== undefined || process.env.SEDFLEET_TOKEN !== undefined) return tokenFile;
  const path = join(out, 'token');
  if (!existsSync(path)) await writeWhole(path, [Buffer.from(`${newToken()}\n`)], { mode: 0o600 });
  return path;
}

export async function coordinatorCommand(options: ServeOptions): Promise<void> {
  if (!existsSync(options.data)) throw new InputError(`the data folder ${options.data} does not exist`);
  const signal = stopSignal();
  const log = (message: string): void => console.error(printable(message));
  const [device] = await findDevices(options.device);
  const tokenFile = await tokenFileFor(options);
  const coordinator = await startCoordinator({
    ...options,
    device,
    token: readToken(tokenFile),
    nats: async () => options.nats,
    log,
  });
  coordinator.fleet.on('worker', ({ name, state, reason }) => log(`${name} ${state}${reason ? `: ${reason}` : ''}`));
  coordinator.runs.resumeActive();
  log(`Listening on ${coordinator.address}, with the token in ${tokenFile ?? 'SEDFLEET_TOKEN'}`);
  if (!signal.aborted) await once(signal, 'abort');
  await coordinator.close();
}
