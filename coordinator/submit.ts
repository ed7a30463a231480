// Submits a run or a sweep, on this machine or to a coordinator, and follows it to its end.
import { resolve } from 'node:path';
import type { DeviceChoice } from '../shared/engine/devices.js';
import { ExplainedError, InputError } from '../shared/errors.js';
import { endpointOf, type Access } from '../shared/rpc/endpoint.js';
import { Client } from './client.js';
import type { Cursor } from './conductor.js';
import { isEnding, type Outcome, type RunEvent, type RunResult } from './events/types.js';
import type { LocalOptions, LocalWork } from './local/fleet.js';
import type { RunSettings, Submission } from './requests.js';
import type { SweepReport } from './status/types.js';
import type { SweepPlan } from './sweep/plan.js';
import type { SweepSettings } from './sweep/spec.js';

export interface SubmitOptions extends Partial<Access>, Omit<LocalOptions, 'signal' | 'log' | 'device'> {
  data: string;
  device?: DeviceChoice;
  /** Stops local work, which the same call resumes. */
  signal?: AbortSignal;
  log?(message: string): void;
  onEvent?(event: RunEvent): void;
}

type Kind = 'run' | 'sweep';

export async function withClient<Result>(
  options: Access & Pick<SubmitOptions, 'log'>,
  use: (client: Client) => Promise<Result>,
): Promise<Result> {
  const client = new Client(endpointOf(options), options.log);
  return use(client).finally(() => client.close());
}

const isRemote = <Options extends SubmitOptions>(options: Options): options is Options & Access =>
  options.coordinator !== undefined;

export const submissionOf = <Settings>(
  settings: Settings,
  { data, out, threads }: SubmitOptions,
): Submission<Settings> => ({ settings, data, out, threads });

async function resultOf<Result>(
  kind: Kind,
  events: AsyncIterable<RunEvent>,
  { onEvent }: SubmitOptions,
): Promise<Result> {
  let last: RunEvent | undefined;
  for await (last of events) onEvent?.(last);
  const outcome = (last && isEnding(last) ? last : { state: 'stopped' }) as Outcome<Result>;
  if (outcome.state === 'finished') return outcome.result;
  if (outcome.state === 'failed') throw new (outcome.badInput ? InputError : ExplainedError)(outcome.error);
  throw new ExplainedError(`${outcome.state}; the same command again resumes the ${kind}`);
}

async function locally(work: LocalWork, options: SubmitOptions): Promise<AsyncIterable<RunEvent>> {
  const { device = 'auto', signal = new AbortController().signal, log = () => {} } = options;
  return (await import('./local/fleet.js')).workLocally(work, { ...options, device, signal, log });
}

function remotely(
  kind: Kind,
  client: Client,
  cursor: Cursor,
  options: SubmitOptions & Access,
): AsyncIterable<RunEvent> {
  options.log?.(
    `${kind === 'run' ? 'Run' : 'Sweep'} ${cursor.run} is on ${endpointOf(options).address}, and goes on if this command ends`,
  );
  return client.follow(cursor);
}

export async function train(settings: RunSettings, options: SubmitOptions): Promise<RunResult> {
  const submission = submissionOf(settings, options);
  if (isRemote(options)) {
    return withClient(options, async (client) =>
      resultOf('run', remotely('run', client, await client.submitRun(submission), options), options),
    );
  }
  const [{ resolveRun }, { localFolders }] = await Promise.all([import('./runs.js'), import('./folders.js')]);
  // Bad input is refused before anything is installed or created.
  const resolved = resolveRun(submission, localFolders(resolve(options.out)));
  const shards = Math.max(...resolved[0].map(({ recipe }) => recipe.shards));
  const submit: LocalWork['submit'] = ({ runs }, device) => runs.submit({ ...submission, out: '.', device }, resolved);
  return resultOf('run', await locally({ shards, width: shards, submit }, options), options);
}

async function resolveHere(settings: SweepSettings, options: SubmitOptions) {
  const [{ resolveSweep }, { localFolders }] = await Promise.all([import('./sweep/sweeps.js'), import('./folders.js')]);
  return resolveSweep(submissionOf(settings, options), localFolders(resolve(options.out)));
}

export async function sweep(settings: SweepSettings, options: SubmitOptions): Promise<SweepReport> {
  const submission = submissionOf(settings, options);
  if (isRemote(options)) {
    return withClient(options, async (client) => {
      const cursor = await client.submitSweep(submission);
      await resultOf('sweep', remotely('sweep', client, cursor, options), options);
      return (await client.status(cursor.run)).sweeps[0];
    });
  }
  const stages = await resolveHere(settings, options);
  const shards = stages.checkSpace().reduce((most, { recipe }) => Math.max(most, recipe.shards), 1);
  let id = '';
  const submit: LocalWork['submit'] = ({ sweeps }, device) => {
    const cursor = sweeps.submit({ ...submission, out: '.', device }, stages);
    id = cursor.run;
    return cursor;
  };
  await resultOf('sweep', await locally({ shards, width: Infinity, submit }, options), options);
  const { readStatus } = await import('./status/stored.js');
  return readStatus(resolve(options.out), id).sweeps[0];
}

export async function plan(settings: SweepSettings, options: SubmitOptions): Promise<SweepPlan> {
  if (settings.extend) throw new InputError('--dry-run plans a whole sweep, and cannot be used with --extend');
  if (isRemote(options)) return withClient(options, (client) => client.planSweep(submissionOf(settings, options)));
  return (await import('./sweep/plan.js')).planSweep(await resolveHere(settings, options));
}
