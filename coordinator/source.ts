// Finds the work that a command names: on a coordinator, or in a folder on this machine.
import { relative, resolve } from 'node:path';
import { InputError } from '../shared/errors.js';
import { endpointOf, type Access } from '../shared/rpc/endpoint.js';
import type { Client } from './client.js';
import { presentCoordinator } from './presence.js';
import { theOnly, trialOf } from './status/report.js';
import { StoredWork } from './status/stored.js';
import type { RunReport, SweepReport } from './status/types.js';
import type { Target } from './steering.js';
import { findStore } from './store/store.js';

export type Source = Pick<Client, 'status' | 'follow' | 'steer' | 'files' | 'close'>;

export interface Located {
  source: Source;
  /** As the source knows it. */
  name: string;
  /** The store's folder, when it is on this machine. */
  root?: string;
}

export async function locate(name: string, access: Partial<Access>): Promise<Located> {
  const { coordinator } = access;
  const client = async (...parts: ConstructorParameters<typeof Client>) =>
    new (await import('./client.js')).Client(...parts);
  if (coordinator !== undefined) {
    return { name, source: await client(endpointOf({ ...access, coordinator }), console.error) };
  }
  const root = findStore(resolve(name));
  if (!root) throw new InputError(`${name} holds no run or sweep`);
  const endpoint = presentCoordinator(root);
  return { root, name: relative(root, name) || '.', source: endpoint ? await client(endpoint) : new StoredWork(root) };
}

export async function withSource<Result>(
  name: string,
  access: Partial<Access>,
  use: (found: Located) => Promise<Result>,
): Promise<Result> {
  const found = await locate(name, access);
  return use(found).finally(() => found.source.close());
}

/** The ids under which the target's events are kept: its own, or those of a trial's stages in order. */
export async function streamsOf(source: Source, { name, trial }: Target): Promise<string[]> {
  const { runs, sweeps } = await source.status(name);
  const work = theOnly<RunReport | SweepReport>([...runs, ...sweeps], name);
  return trial ? [...new Set(trialOf(work, trial).stages.flat())] : [work.id];
}
