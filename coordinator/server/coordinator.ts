import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { InputError, messageOf } from '../../shared/util/errors.js';
import { services as rpc } from '../../shared/rpc/contract.js';
import type { Endpoint } from '../../shared/rpc/endpoint.js';
import { newToken } from '../../shared/rpc/token.js';
import { cachePath } from '../../shared/util/paths.js';
import { writeWhole } from '../../shared/util/files.js';
import { JobSupervisor, type Cursor } from '../jobs/supervisor.js';
import { controlHandlers } from './control-service.js';
import type { Credentials } from './credentials.js';
import { dataHandlers } from './data-service.js';
import type { NatsAddress } from '../reports/nats/nats.js';
import { startPublishing, type Publishing } from '../reports/nats/publish.js';
import type { RunEvent } from '../store/events.js';
import { Fleet } from '../fleet/fleet.js';
import { fleetHandlers } from './fleet-service.js';
import { ENDPOINT_FILE, tryLock } from '../store/endpoint-file.js';
import { Runs } from '../jobs/runs.js';
import { programHandlers } from './program-service.js';
import { createServer, listen, listenPrivately, shutDownServer } from './server.js';
import type { Device } from '../../shared/runtime/devices.js';
import type { Log } from '../../shared/util/log.js';
import type { Jobs } from '../jobs/steering.js';
import { StageCache } from '../stage/cache.js';
import type { Folders } from '../store/folders.js';
import { fleetReport } from '../reports/fleet.js';
import { statusOf, type Status } from '../reports/status.js';
import { Store } from '../store/store.js';
import { Sweeps } from '../jobs/sweeps.js';
import { TensorBoardFiles } from '../reports/tensorboard/files.js';

/** Long enough for a coordinator that was just killed to be gone. */
const LOCK_WAIT_MILLISECONDS = 2000;
const DEFAULT_DISK_BUDGET = 50 * 2 ** 30;

export interface CoordinatorOptions {
  /** Holds the store, and the folder of each job. */
  out: string;
  folders: Folders;
  /** The coordinator's own, for features and for a sharded stage's update. */
  device: Device;
  /** The kind of worker that a new job waits for. */
  prefer?: Device['kind'];
  log: Log;
  /** For the checkpoints of sweeps, in bytes. */
  diskBudget?: number;
  /** These two are called once the folder is this coordinator's. Without `network`, only this machine can reach it. */
  network?(): Promise<Credentials & { listen: string }>;
  nats(): Promise<NatsAddress | undefined>;
}

export interface Coordinator extends Jobs {
  fleet: Fleet;
  folders: Folders;
  log: Log;
  /** For this machine's own workers. */
  socket: Endpoint;
  /** On the network. */
  address?: string;
  status(name: string): Status;
  /** With `wait`, until the job has ended, through any pauses. */
  follow(cursor: Cursor, wait: boolean, signal?: AbortSignal): AsyncGenerator<RunEvent>;
  close(): Promise<void>;
}

/** Linux cuts a socket's path at 107 bytes, and a batch system's TMPDIR can be longer by itself. */
function socketPrefix(): string {
  const [own, short] = [tmpdir(), '/tmp'].map((folder) => resolve(folder, 'sedfleet-socket-'));
  return Buffer.byteLength(`${own}XXXXXX/socket`) <= 107 ? own : short;
}

function claim(folder: string): { store: Store; lock: { close(): void } } {
  try {
    mkdirSync(folder, { recursive: true });
    const lock = tryLock(folder, LOCK_WAIT_MILLISECONDS);
    if (!lock) throw new Error('another sedfleet is using it');
    rmSync(join(folder, ENDPOINT_FILE), { force: true });
    return { store: new Store(folder, { hasLock: true }), lock };
  } catch (error) {
    throw new InputError(`cannot use the folder ${folder}: ${messageOf(error)}`);
  }
}

function assemble(store: Store, fleet: Fleet, options: CoordinatorOptions): Omit<Coordinator, 'close' | 'socket'> {
  const { folders, device, prefer, log, diskBudget = DEFAULT_DISK_BUDGET } = options;
  store.on('full', (message) => log(`Waiting for room on the disk: ${message}`, { event: 'diskFull' }));
  const cache = new StageCache(store, diskBudget);
  const supervisor = new JobSupervisor(store, fleet, log, prefer);
  const runs = new Runs(store, fleet, device, folders, supervisor);
  const sweeps = new Sweeps(store, fleet, device, folders, supervisor, runs, cache);
  const { isActive } = supervisor;
  const mayGoOn = (id: string): boolean =>
    isActive(id) || cache.claimed.has(id) || store.jobs.get(id)?.state === 'paused';
  return {
    ...{ store, fleet, folders, log, supervisor, runs, sweeps },
    status: (name) => statusOf(store, name, fleetReport({ store, fleet, supervisor, runs, sweeps }), isActive),
    follow: (cursor, wait, signal) => supervisor.follow(cursor, () => wait && mayGoOn(cursor.run), signal),
  };
}

export async function startCoordinator(options: CoordinatorOptions): Promise<Coordinator> {
  const { folders, log } = options;
  const out = resolve(options.out);
  const { store, lock } = claim(out);
  const fleet = new Fleet();
  const parts = assemble(store, fleet, options);
  const network = await options.network?.();
  const own = { client: newToken(), worker: newToken() };
  const tokensOf = (role: keyof typeof own): string[] => [own[role], ...(network ? [network[role].token] : [])];
  const server = createServer({ client: tokensOf('client'), worker: tokensOf('worker') });
  server.addService(rpc.Fleet.service, fleetHandlers(fleet));
  server.addService(rpc.Programs.service, programHandlers(cachePath('fleet-programs')));
  server.addService(rpc.Control.service, controlHandlers(parts));
  if (network) server.addService(rpc.Data.service, dataHandlers(store, folders));
  const socketFolder = mkdtempSync(socketPrefix());
  const tensorBoard = new TensorBoardFiles(store, parts.sweeps, log);
  let publishing: Publishing | undefined;

  let closed: Promise<void> | undefined;
  const close = (): Promise<void> => (closed ??= shutDown());

  async function shutDown(): Promise<void> {
    await parts.supervisor.stop();
    await Promise.all([publishing?.finish(), tensorBoard.finish()]);
    for (const path of [join(out, ENDPOINT_FILE), socketFolder]) rmSync(path, { recursive: true, force: true });
    fleet.close();
    await shutDownServer(server);
    store.close();
    lock.close();
  }

  try {
    const socket = await listenPrivately(server, join(socketFolder, 'socket'));
    const endpoint = Buffer.from(JSON.stringify({ address: socket, token: own.client } satisfies Endpoint));
    await writeWhole(join(out, ENDPOINT_FILE), [endpoint], { mode: 0o600, durable: false });
    const nats = await options.nats();
    if (nats) publishing = startPublishing(store, nats, log);
    const address = network && (await listen(server, network.listen, network.certificate));
    return { ...parts, socket: { address: socket, token: own.worker }, address, close };
  } catch (error) {
    await close();
    throw error;
  }
}
