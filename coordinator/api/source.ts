// Finds the job that a caller names, on a coordinator or in a folder on this machine, and reports on it or steers it.
import { existsSync, readFileSync } from 'node:fs';
import { basename, join, relative, resolve } from 'node:path';
import { endpointOf, type Access } from '../../shared/rpc/endpoint.js';
import { InputError } from '../../shared/util/errors.js';
import { writeWhole } from '../../shared/util/files.js';
import type { Action, Steered, Target } from '../jobs/steering.js';
import { theOnly } from '../store/records.js';
import { trialOf, StoredJobs, type RunReport, type Status } from '../reports/status.js';
import type { SweepReport } from '../sweep/results.js';
import { readEndpointFile } from '../store/endpoint-file.js';
import { MODEL_FILE } from '../store/folders.js';
import { findStore } from '../store/store.js';
import type { Client } from './client.js';

/** In a local run's folder while it has a server, readable by its owner alone. */
export const NATS_URL_FILE = 'nats.url';

export interface SourceOptions extends Partial<Access> {
  /** Hears when the coordinator is lost, and is being waited for. */
  log?(message: string): void;
}

export type Source = Pick<Client, 'status' | 'follow' | 'steer' | 'files' | 'close'>;

export interface Located {
  source: Source;
  /** As the source knows it. */
  name: string;
  /** The store's folder, when it is on this machine. */
  root?: string;
}

export async function locate(name: string, access: SourceOptions): Promise<Located> {
  const { coordinator } = access;
  const client = async (...parts: ConstructorParameters<typeof Client>) =>
    new (await import('./client.js')).Client(...parts);
  if (coordinator !== undefined) {
    return { name, source: await client(endpointOf({ ...access, coordinator }), access.log) };
  }
  const root = findStore(resolve(name));
  if (!root) throw new InputError(`${name} holds no run or sweep`);
  const endpoint = readEndpointFile(root);
  return { root, name: relative(root, name) || '.', source: endpoint ? await client(endpoint) : new StoredJobs(root) };
}

export async function withSource<Result>(
  name: string,
  access: SourceOptions,
  use: (found: Located) => Promise<Result>,
): Promise<Result> {
  const found = await locate(name, access);
  return use(found).finally(() => found.source.close());
}

/** The ids under which the target's events are kept: its own, or those of a trial's stages in order. */
export async function streamsOf(source: Source, { name, trial }: Target): Promise<string[]> {
  const { runs, sweeps } = await source.status(name);
  const job = theOnly<RunReport | SweepReport>([...runs, ...sweeps], name);
  return trial ? [...new Set(trialOf(job, trial).stages.flat())] : [job.id];
}

export interface TargetOptions extends SourceOptions {
  trial?: number;
}

/** `target` is a folder; or with a `coordinator`, an id or a folder within its own. */
export const status = (target: string, access: SourceOptions = {}): Promise<Status> =>
  withSource(target, access, ({ source, name }) => source.status(name));

export const steer = (action: Action, target: string, options: TargetOptions): Promise<Steered[]> =>
  withSource(target, options, ({ source, name }) => source.steer({ name, trial: options.trial }, action));

/** Copies a run's model, or a sweep's results and best model, into `out`. */
export async function fetchResults(
  target: string,
  options: TargetOptions & { out: string; force?: boolean },
): Promise<{ files: string[] }> {
  const { out, trial, force } = options;
  const fetched = await withSource(target, options, ({ source, name }) => source.files({ name, trial }));
  const files = fetched.map(([name, content]) => ({ path: join(out, basename(name)), content }));
  const lost = files.find(
    ({ path, content }) => basename(path) === MODEL_FILE && existsSync(path) && !readFileSync(path).equals(content),
  );
  if (lost && !force) {
    throw new InputError(`${lost.path} is another model; use another --out, or --force to replace it`);
  }
  for (const { path, content } of files) await writeWhole(path, [content]);
  return { files: files.map(({ path }) => path) };
}
