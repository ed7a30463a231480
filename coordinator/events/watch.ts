import { existsSync, readFileSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { InputError, messageOf } from '../../shared/errors.js';
import { NATS_URL_FILE } from '../local/nats-server.js';
import { tryLock } from '../store/lock.js';
import { Store, STORE_FILE } from '../store/store.js';
import { EventStream, parseNatsUrl, type NatsAddress } from './nats.js';
import { isEnding, type RunEvent } from './types.js';

const RETRY_MILLISECONDS = 250;

/** The number of the last event that was passed on, for each run. */
type Seen = Map<string, number>;

/** Returns whether the run ended, rather than the connection. */
async function* readStream(stream: EventStream, seen: Seen, run?: string): AsyncGenerator<RunEvent, boolean> {
  try {
    for await (const { event, latest } of stream.read(run)) {
      if (event.number <= (seen.get(event.run) ?? 0)) continue;
      seen.set(event.run, event.number);
      yield event;
      // An ending with events after it belongs to an attempt that was resumed.
      if (run && latest && isEnding(event)) return true;
    }
  } catch {
    // The caller connects again, and goes on from `seen`.
  } finally {
    await stream.close();
  }
  return false;
}

const tryOpen = (address: NatsAddress): Promise<EventStream | undefined> =>
  EventStream.open(address).catch(() => undefined);

/** Each event once and in order: one run's until it ends, or those of all runs. It outlasts the server's restarts. */
export async function* watchNats(url: string, run?: string): AsyncGenerator<RunEvent> {
  if (run && !/^[0-9a-f]{16}$/.test(run)) throw new InputError(`--run ${run}: a run's id is 16 hexadecimal digits`);
  const address = parseNatsUrl(url);
  const seen: Seen = new Map();
  let stream: EventStream | undefined = await EventStream.open(address).catch((error) => {
    throw new InputError(`cannot read JetStream at ${address.servers}: ${messageOf(error)}`);
  });
  while (!stream || !(yield* readStream(stream, seen, run))) {
    await sleep(RETRY_MILLISECONDS);
    stream = await tryOpen(address);
  }
}

function findStore(folder: string): string | undefined {
  if (existsSync(join(folder, STORE_FILE))) return folder;
  return dirname(folder) === folder ? undefined : findStore(dirname(folder));
}

/** The run in a folder: from its own NATS server while it has one, and otherwise from its store. */
export async function* watchFolder(folder: string): AsyncGenerator<RunEvent> {
  const root = findStore(resolve(folder));
  const store = root === undefined ? undefined : new Store(root);
  try {
    const name = relative(root ?? '.', folder) || '.';
    const run = store?.runIn(name)?.id;
    if (!root || !store || !run) throw new InputError(`${folder} holds no run`);
    const seen: Seen = new Map();
    const urlFile = join(root, NATS_URL_FILE);
    const stream = existsSync(urlFile) && (await tryOpen(parseNatsUrl(readFileSync(urlFile, 'utf8').trim())));
    if (stream) yield* readStream(stream, seen, run);
    for (let after = seen.get(run) ?? 0; ;) {
      const unattended = tryLock(root, 0);
      unattended?.close();
      const ended = unattended || !store.runIn(name)!.active;
      const events = store.eventsAfter(run, after);
      yield* events;
      after = events.at(-1)?.number ?? after;
      if (events.length > 0) continue;
      if (ended) return;
      await sleep(RETRY_MILLISECONDS);
    }
  } finally {
    store?.close();
  }
}
