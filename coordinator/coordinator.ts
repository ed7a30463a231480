import { mkdirSync } from 'node:fs';
import { resolve } from 'node:path';
import type { Device } from '../shared/engine/devices.js';
import { InputError, messageOf } from '../shared/errors.js';
import { services } from '../shared/rpc/contract.js';
import { controlHandlers } from './control-service.js';
import { startPublishing, type Publishing } from './events/publish.js';
import { Fleet } from './fleet/fleet.js';
import { fleetHandlers } from './fleet/service.js';
import { Runs } from './runs.js';
import { createServer, listen } from './server.js';
import { tryLock } from './store/lock.js';
import { Store } from './store/store.js';

/** Long enough for a coordinator that was just killed to be gone. */
const LOCK_WAIT_MILLISECONDS = 2000;

export interface CoordinatorOptions {
  /** Holds the store, and each run's folder. */
  out: string;
  /** The folder that submitted runs take their data from. Without it, only this process can submit. */
  data?: string;
  listen: string;
  token: string;
  device: Device;
  /** Called once the folder is this coordinator's. Gives a NATS URL, or nothing. */
  nats(): Promise<string | undefined>;
  log(message: string): void;
}

export interface Coordinator {
  address: string;
  runs: Runs;
  fleet: Fleet;
  close(): Promise<void>;
}

function claim(folder: string): { store: Store; lock: { close(): void } } {
  try {
    mkdirSync(folder, { recursive: true });
    const lock = tryLock(folder, LOCK_WAIT_MILLISECONDS);
    if (!lock) throw new Error('another sedfleet is using it');
    return { store: new Store(folder), lock };
  } catch (error) {
    throw new InputError(`cannot use the folder ${folder}: ${messageOf(error)}`);
  }
}

export async function startCoordinator(options: CoordinatorOptions): Promise<Coordinator> {
  const out = resolve(options.out);
  const { store, lock } = claim(out);
  const fleet = new Fleet();
  const runs = new Runs(out, store, fleet, options.device);
  const server = createServer(options.token);
  server.addService(services.Fleet.service, fleetHandlers(fleet));
  if (options.data) {
    server.addService(services.Control.service, controlHandlers(runs, { data: resolve(options.data), out }));
  }
  let publishing: Publishing | undefined;

  async function close(): Promise<void> {
    await runs.stop();
    await publishing?.finish();
    server.forceShutdown();
    fleet.close();
    store.close();
    lock.close();
  }

  try {
    const address = await listen(server, options.listen);
    const url = await options.nats();
    if (url) publishing = startPublishing(store, url, options.log);
    return { address, runs, fleet, close };
  } catch (error) {
    await close();
    throw error;
  }
}
