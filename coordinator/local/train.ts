// A run on this machine: a coordinator in this process, with workers and a NATS server of its own.
import { rm } from 'node:fs/promises';
import { availableParallelism } from 'node:os';
import { join, resolve } from 'node:path';
import { findDevices, type Device, type DeviceChoice } from '../../shared/engine/devices.js';
import { prepareEngine } from '../../shared/engine/launch.js';
import { messageOf } from '../../shared/errors.js';
import { findNatsServer } from '../../shared/native/nats-server.js';
import { withTeacherFiles, type Stage } from '../../shared/recipe/stages.js';
import { newToken } from '../../shared/rpc/token.js';
import { writeWhole } from '../../shared/storage/files.js';
import { startCoordinator } from '../coordinator.js';
import type { RunEvent } from '../events/types.js';
import { datasetsFor } from '../run/run.js';
import { NATS_URL_FILE, startNatsServer, type LocalNats } from './nats-server.js';
import { LocalWorkers } from './workers.js';

/** A shard's tensors are too small to keep more threads busy. */
const MAX_THREADS = 16;

export interface LocalOptions {
  data: string;
  out: string;
  device: DeviceChoice;
  workers?: number;
  threads?: number;
  nats?: string;
  signal: AbortSignal;
  log(message: string): void;
}

/** The thread count follows from the shards and never from the workers, so that their number cannot change a result. */
function localFleet(shards: number, devices: Device[], options: LocalOptions): { workers: number; threads: number } {
  const cores = availableParallelism();
  const threads = options.threads ?? Math.min(Math.max(1, Math.floor(cores / shards)), MAX_THREADS);
  const helpful =
    devices[0].kind === 'cuda' ? devices.length : Math.min(shards, Math.max(1, Math.floor(cores / threads)));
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

export async function* trainLocally(stages: Stage[], options: LocalOptions): AsyncGenerator<RunEvent> {
  const { out, signal, log } = options;
  // A wrong path is refused before anything is installed or created.
  datasetsFor(options.data, stages);
  const devices = await findDevices(options.device);
  const [device] = devices;
  await prepareEngine(device);
  const token = newToken();
  let ownNats: LocalNats | undefined;
  const nats = async () => options.nats ?? (ownNats = await startOwnNats(options))?.url;
  const coordinator = await startCoordinator({ out, listen: '127.0.0.1:0', token, device, nats, log });
  let failure: Error | undefined;
  const stop = (): void => void coordinator.runs.stop();
  const local = new LocalWorkers({ address: coordinator.address, token }, (error) => {
    failure = error;
    stop();
  });
  try {
    const cursor = coordinator.runs.submit({
      stages: withTeacherFiles(stages, resolve),
      device: device.kind,
      data: resolve(options.data),
      folder: '.',
      threads: options.threads,
    });
    if (signal.aborted) stop();
    signal.addEventListener('abort', stop);
    const shards = Math.max(...stages.map(({ recipe }) => recipe.shards));
    const { workers, threads } = localFleet(shards, devices, options);
    if (workers > shards) {
      log(
        `${workers - shards} of the ${workers} workers will be spares, as shards is ${shards}; --shards splits a step`,
      );
    }
    for (let index = 0; index < workers; index++) {
      local.start(`worker-${index + 1}`, devices[index % devices.length], threads);
    }
    for await (const event of coordinator.runs.follow(cursor)) {
      if (failure) throw failure;
      yield event;
    }
  } finally {
    signal.removeEventListener('abort', stop);
    await coordinator.close();
    await local.stop();
    if (ownNats) await Promise.all([ownNats.stop(), rm(join(out, NATS_URL_FILE), { force: true })]);
  }
}
