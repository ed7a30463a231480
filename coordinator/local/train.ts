// A run on this machine: a coordinator in this process, with workers and a NATS server of its own.
import { rm } from 'node:fs/promises';
import { availableParallelism } from 'node:os';
import { join, resolve } from 'node:path';
import { readDataset } from '../../shared/data/desed.js';
import { prepareEngine } from '../../shared/engine/launch.js';
import { messageOf } from '../../shared/errors.js';
import { findNatsServer } from '../../shared/native/nats-server.js';
import type { Recipe } from '../../shared/recipe/schema.js';
import { newToken } from '../../shared/rpc/token.js';
import { writeWhole } from '../../shared/storage/files.js';
import { startCoordinator } from '../coordinator.js';
import type { RunEvent } from '../events/types.js';
import { NATS_URL_FILE, startNatsServer, type LocalNats } from './nats-server.js';
import { LocalWorkers } from './workers.js';

/** A shard's tensors are too small to keep more threads busy. */
const MAX_THREADS = 16;

export interface LocalOptions {
  data: string;
  out: string;
  workers?: number;
  threads?: number;
  nats?: string;
  signal: AbortSignal;
  log(message: string): void;
}

/** The thread count follows from the shards and never from the workers, so that their number cannot change a result. */
function localFleet({ shards }: Recipe, options: LocalOptions): { workers: number; threads: number } {
  const cores = availableParallelism();
  const threads = options.threads ?? Math.min(Math.max(1, Math.floor(cores / shards)), MAX_THREADS);
  return { threads, workers: options.workers ?? Math.min(shards, Math.max(1, Math.floor(cores / threads))) };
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

export async function* trainLocally(recipe: Recipe, options: LocalOptions): AsyncGenerator<RunEvent> {
  const { out, signal, log } = options;
  // A wrong path is refused before anything is installed or created.
  readDataset(options.data);
  await prepareEngine();
  const token = newToken();
  let ownNats: LocalNats | undefined;
  const nats = async () => options.nats ?? (ownNats = await startOwnNats(options))?.url;
  const coordinator = await startCoordinator({ out, listen: '127.0.0.1:0', token, nats, log });
  let failure: Error | undefined;
  const stop = (): void => void coordinator.runs.stop();
  const local = new LocalWorkers({ address: coordinator.address, token }, (error) => {
    failure = error;
    stop();
  });
  try {
    const cursor = coordinator.runs.submit({
      recipe,
      data: resolve(options.data),
      folder: '.',
      threads: options.threads,
    });
    if (signal.aborted) stop();
    signal.addEventListener('abort', stop);
    const { workers, threads } = localFleet(recipe, options);
    if (workers > recipe.shards) {
      log(
        `${workers - recipe.shards} of the ${workers} workers will be spares, as shards is ${recipe.shards}; --shards splits a step`,
      );
    }
    for (let index = 1; index <= workers; index++) local.start(`worker-${index}`, ['--threads', String(threads)]);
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
