// A fleet on this machine: a coordinator in this process, with workers and a NATS server of its own.
import { rm } from 'node:fs/promises';
import { availableParallelism } from 'node:os';
import { join, resolve } from 'node:path';
import { findDevices, type Device, type DeviceChoice } from '../../shared/engine/devices.js';
import { prepareEngine } from '../../shared/engine/launch.js';
import { messageOf } from '../../shared/errors.js';
import { findNatsServer } from '../../shared/native/nats-server.js';
import { writeWhole } from '../../shared/storage/files.js';
import type { Cursor } from '../conductor.js';
import { startCoordinator, type Coordinator } from '../coordinator.js';
import { attendedBy, serveDashboard, type Dashboard } from '../dashboard/serve.js';
import { natsAddress, type NatsAccess } from '../events/nats.js';
import type { RunEvent } from '../events/types.js';
import { localFolders } from '../folders.js';
import { NATS_URL_FILE, startNatsServer, type LocalNats } from './nats-server.js';
import { LocalWorkers } from './workers.js';

/** A shard's tensors are too small to keep more threads busy. */
const MAX_THREADS = 16;

export interface LocalOptions extends Partial<NatsAccess> {
  out: string;
  device: DeviceChoice;
  workers?: number;
  threads?: number;
  diskBudget?: number;
  /** Serves one on loopback, and logs its link. */
  dashboard?: boolean;
  signal: AbortSignal;
  log(message: string): void;
}

export interface LocalWork {
  /** The most in any stage. */
  shards: number;
  /** The most workers that it can keep busy. */
  width: number;
  submit(coordinator: Coordinator, device: Device['kind']): Cursor;
}

/** The thread count follows from the shards and never from the workers, so that their number cannot change a result. */
function sizeFor(
  { shards, width }: LocalWork,
  devices: Device[],
  options: LocalOptions,
): { workers: number; threads: number } {
  const cores = availableParallelism();
  const threads = options.threads ?? Math.min(Math.max(1, Math.floor(cores / shards)), MAX_THREADS);
  const helpful =
    devices[0].kind === 'cuda' ? devices.length : Math.min(width, Math.max(1, Math.floor(cores / threads)));
  return { threads, workers: options.workers ?? helpful };
}

async function startOwnNats({ out, log }: LocalOptions): Promise<LocalNats | undefined> {
  try {
    const program = findNatsServer();
    if (!program) throw new Error('nats-server is not installed; `sedfleet setup` installs it');
    const server = await startNatsServer(program);
    await writeWhole(join(out, NATS_URL_FILE), [Buffer.from(`${server.url}\n`)], { mode: 0o600, durable: false });
    return server;
  } catch (error) {
    log(`Training without NATS events: ${messageOf(error)}`);
    return undefined;
  }
}

export async function* workLocally(work: LocalWork, options: LocalOptions): AsyncGenerator<RunEvent> {
  const { out, diskBudget, signal, log } = options;
  const given = options.nats === undefined ? undefined : natsAddress({ ...options, nats: options.nats });
  const devices = await findDevices(options.device);
  const [device] = devices;
  await prepareEngine(device);
  let ownNats: LocalNats | undefined;
  const nats = async () => given ?? ((ownNats = await startOwnNats(options)) && natsAddress({ nats: ownNats.url }));
  const coordinator = await startCoordinator({
    out,
    folders: localFolders(resolve(out)),
    device,
    diskBudget,
    nats,
    log,
  });
  let failure: Error | undefined;
  let dashboard: Dashboard | undefined;
  const stop = (): void => void coordinator.conductor.stop();
  const local = new LocalWorkers(coordinator.socket, (error) => {
    failure = error;
    stop();
  });
  try {
    const cursor = work.submit(coordinator, device.kind);
    if (signal.aborted) stop();
    signal.addEventListener('abort', stop);
    const { workers, threads } = sizeFor(work, devices, options);
    if (workers > work.width) {
      log(
        `${workers - work.width} of the ${workers} workers will be spares, as shards is ${work.shards}; --shards splits a step`,
      );
    }
    for (let index = 0; index < workers; index++) {
      local.start(`worker-${index + 1}`, devices[index % devices.length], threads);
    }
    if (options.dashboard) {
      dashboard = await serveDashboard({ ...attendedBy(coordinator), address: '127.0.0.1:0' });
      log(`Dashboard: ${dashboard.link}`);
    }
    for await (const event of coordinator.follow(cursor, true)) {
      if (failure) throw failure;
      yield event;
    }
  } finally {
    signal.removeEventListener('abort', stop);
    dashboard?.close();
    await coordinator.close();
    await local.stop();
    if (ownNats) await Promise.all([ownNats.stop(), rm(join(out, NATS_URL_FILE), { force: true })]);
  }
}
