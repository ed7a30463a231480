import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { InputError, messageOf } from '../shared/errors.js';
import { prepareForTensors } from '../shared/process/memory.js';
import { services as rpc } from '../shared/rpc/contract.js';
import type { Endpoint } from '../shared/rpc/endpoint.js';
import { newToken } from '../shared/rpc/token.js';
import { writeWhole } from '../shared/storage/files.js';
import { Conductor, type Cursor } from './conductor.js';
import { controlHandlers } from './control-service.js';
import type { Credentials } from './credentials.js';
import { dataHandlers } from './data-service.js';
import type { NatsAddress } from './events/nats.js';
import { startPublishing, type Publishing } from './events/publish.js';
import type { RunEvent } from './events/types.js';
import { Fleet } from './fleet/fleet.js';
import { fleetHandlers } from './fleet/service.js';
import { PRESENCE_FILE } from './presence.js';
import { Runs } from './runs.js';
import { createServer, listen, listenPrivately, shutDownServer } from './server.js';
import type { Services } from './services.js';
import { fleetReport } from './status/fleet-report.js';
import { statusOf } from './status/report.js';
import type { Status } from './status/types.js';
import { tryLock } from './store/lock.js';
import { Store } from './store/store.js';
import { Sweeps } from './sweep/sweeps.js';
import { TensorBoardFiles } from './tensorboard/files.js';

/** Long enough for a coordinator that was just killed to be gone. */
const LOCK_WAIT_MILLISECONDS = 2000;
const DEFAULT_DISK_BUDGET = 50 * 2 ** 30;

export interface CoordinatorOptions extends Omit<Services, 'store' | 'fleet'> {
  /** Holds the store, and the folder of each run and sweep. */
  out: string;
  /** For the checkpoints of sweeps, in bytes. */
  diskBudget?: number;
  /** These two are called once the folder is this coordinator's. Without `network`, only this machine can reach it. */
  network?(): Promise<Credentials & { listen: string }>;
  nats(): Promise<NatsAddress | undefined>;
}

export interface Coordinator extends Services {
  conductor: Conductor;
  runs: Runs;
  sweeps: Sweeps;
  /** For this machine's own workers. */
  socket: Endpoint;
  /** On the network. */
  address?: string;
  status(name: string): Status;
  /** With `wait`, until the work has ended, through any pauses. */
  follow(cursor: Cursor, wait: boolean, signal?: AbortSignal): AsyncGenerator<RunEvent>;
  close(): Promise<void>;
}

function claim(folder: string): { store: Store; lock: { close(): void } } {
  try {
    mkdirSync(folder, { recursive: true });
    const lock = tryLock(folder, LOCK_WAIT_MILLISECONDS);
    if (!lock) throw new Error('another sedfleet is using it');
    rmSync(join(folder, PRESENCE_FILE), { force: true });
    return { store: new Store(folder), lock };
  } catch (error) {
    throw new InputError(`cannot use the folder ${folder}: ${messageOf(error)}`);
  }
}

function assemble(services: Services, diskBudget: number): Omit<Coordinator, 'close' | 'socket'> {
  const { store, fleet } = services;
  const conductor = new Conductor(services);
  const runs = new Runs(services, conductor);
  const sweeps = new Sweeps(services, conductor, runs, diskBudget);
  const { isGoing } = conductor;
  const mayGoOn = (id: string): boolean =>
    isGoing(id) || sweeps.library.claimed.has(id) || (store.sweeps.get(id) ?? store.runs.get(id))?.state === 'paused';
  return {
    ...services,
    conductor,
    runs,
    sweeps,
    status: (name) => statusOf(store, name, fleetReport(fleet, sweeps), isGoing),
    follow: (cursor, wait, signal) => conductor.follow(cursor, () => wait && mayGoOn(cursor.run), signal),
  };
}

/** Goes on with what was going when the last coordinator stopped. */
export function resumeInterrupted({ store, conductor, runs, sweeps }: Coordinator): void {
  const interrupted = ({ id, state }: { id: string; state: string }): boolean =>
    (state === 'running' || state === 'stopped') && !conductor.isGoing(id);
  for (const record of store.runs.all().filter(interrupted)) runs.start(record);
  for (const record of store.sweeps.all().filter(interrupted)) sweeps.resume(record);
}

export async function startCoordinator(options: CoordinatorOptions): Promise<Coordinator> {
  const { folders, device, prefer, log, diskBudget = DEFAULT_DISK_BUDGET } = options;
  prepareForTensors();
  const out = resolve(options.out);
  const { store, lock } = claim(out);
  const fleet = new Fleet();
  const parts = assemble({ store, fleet, folders, device, prefer, log }, diskBudget);
  const network = await options.network?.();
  const own = { client: newToken(), worker: newToken() };
  const tokensOf = (role: keyof typeof own): string[] => [own[role], ...(network ? [network[role].token] : [])];
  const server = createServer({ client: tokensOf('client'), worker: tokensOf('worker') });
  server.addService(rpc.Fleet.service, fleetHandlers(fleet));
  server.addService(rpc.Control.service, controlHandlers(parts));
  if (network) server.addService(rpc.Data.service, dataHandlers(out, parts));
  const socketFolder = mkdtempSync(join(tmpdir(), 'sedfleet-socket-'));
  const tensorBoard = new TensorBoardFiles(parts);
  let publishing: Publishing | undefined;

  let closed: Promise<void> | undefined;
  const close = (): Promise<void> => (closed ??= shutDown());

  async function shutDown(): Promise<void> {
    await parts.conductor.stop();
    await Promise.all([publishing?.finish(), tensorBoard.finish()]);
    for (const path of [join(out, PRESENCE_FILE), socketFolder]) rmSync(path, { recursive: true, force: true });
    fleet.close();
    await shutDownServer(server);
    store.close();
    lock.close();
  }

  try {
    const socket = await listenPrivately(server, join(socketFolder, 'socket'));
    const presence = Buffer.from(JSON.stringify({ address: socket, token: own.client } satisfies Endpoint));
    await writeWhole(join(out, PRESENCE_FILE), [presence], { mode: 0o600, durable: false });
    const nats = await options.nats();
    if (nats) publishing = startPublishing(store, nats, log);
    const address = network && (await listen(server, network.listen, network.certificate));
    return { ...parts, socket: { address: socket, token: own.worker }, address, close };
  } catch (error) {
    await close();
    throw error;
  }
}
