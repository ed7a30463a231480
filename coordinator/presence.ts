// How other commands on this machine find the coordinator that is using a folder.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Endpoint } from '../shared/rpc/endpoint.js';
import { tryLock } from './store/lock.js';

/** Readable by its owner alone: the private socket, and a client's token for it. */
export const PRESENCE_FILE = 'sedfleet.endpoint';

export function isAttended(root: string): boolean {
  const lock = tryLock(root, 0);
  lock?.close();
  return !lock;
}

/** A coordinator that was killed leaves its file behind, but not its lock. */
export function presentCoordinator(root: string): Endpoint | undefined {
  const path = join(root, PRESENCE_FILE);
  return existsSync(path) && isAttended(root) ? JSON.parse(readFileSync(path, 'utf8')) : undefined;
}
