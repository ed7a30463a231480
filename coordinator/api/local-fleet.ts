// A fleet on this machine: a coordinator in this process, with workers and a NATS server of its own.
import { fork, spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { availableParallelism, tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { findNatsServer } from '../../shared/native/libraries.js';
import type { Endpoint } from '../../shared/rpc/endpoint.js';
import { newToken } from '../../shared/rpc/token.js';
import { findDevices, type Device, type DeviceChoice } from '../../shared/runtime/devices.js';
import { prepareDevice } from '../../shared/runtime/launch.js';
import { ExplainedError, messageOf } from '../../shared/util/errors.js';
import { writeWhole } from '../../shared/util/files.js';
import { packagePath } from '../../shared/util/paths.js';
import { shownBy, serveDashboard, type Dashboard } from '../dashboard/serve.js';
import type { Cursor } from '../jobs/supervisor.js';
import { natsAddress, type NatsAccess } from '../reports/nats/nats.js';
import { startCoordinator, type Coordinator } from '../server/coordinator.js';
import type { RunEvent } from '../store/events.js';
import { localFolders } from '../store/folders.js';
import { NATS_URL_FILE } from './source.js';

// Our end of standard input closes however this process ends, and the shell then clears up.
const GUARD = '"$0" --config "$1/nats.conf" & exec 2>&-; read -r line; kill $!; wait; rm -rf "$1"';

interface LocalNats {
  url: string;
  stop(): Promise<void>;
}

/** A private server on loopback. It needs to keep nothing, since the store sends it all of a run's events. */
async function startNatsServer(program: string): Promise<LocalNats> {
  const folder = mkdtempSync(join(tmpdir(), 'sedfleet-nats-'));
  const token = newToken();
  const settings = { host: '127.0.0.1', port: -1, authorization: { token }, jetstream: { store_dir: folder } };
  writeFileSync(join(folder, 'nats.conf'), JSON.stringify(settings, null, 1));
  const guard = spawn('sh', ['-c', GUARD, program, folder], { stdio: ['pipe', 'ignore', 'pipe'], detached: true });
  const exited = once(guard, 'exit');
  const stop = async (): Promise<void> => {
    guard.stdin.end();
    await exited;
  };
  let lastLine = '';
  for await (lastLine of createInterface(guard.stderr)) {
    const [, address] = /Listening for client connections on (\S+)/.exec(lastLine) ?? [];
    if (!address) continue;
    guard.stderr.resume();
    return { url: `nats://${token}@${address}`, stop };
  }
  await stop();
  throw new ExplainedError(`${program} did not start: ${lastLine}`);
}

/** A worker that lived for this long is replaced at once. Otherwise the wait doubles each time, up to its limit. */
const STEADY_MILLISECONDS = 60_000;
const [FIRST_WAIT_MILLISECONDS, MAX_WAIT_MILLISECONDS] = [100, 10_000];

/** Worker processes on this machine. One that is killed is replaced; all end when this process does. */
class LocalWorkers {
  private readonly children = new Set<ChildProcess>();
  private readonly restarts = new Set<NodeJS.Timeout>();
  private stopping = false;

  /** `onFailure` hears of a worker that gave up by itself, as its replacement would. */
  constructor(
    private readonly endpoint: Endpoint,
    private readonly onFailure: (error: Error) => void,
  ) {}

  /** `waited` is the wait before this start, in milliseconds. */
  start(name: string, device: Device, threads: number, waited = 0): void {
    const startedAt = performance.now();
    const { address, token } = this.endpoint;
    const options = ['--device', device.kind, '--threads', String(threads), '--log-format', 'text'];
    const child = fork(
      packagePath('dist/scripts/cli.js'),
      ['worker', '--coordinator', address, '--name', name, ...options],
      {
        env: {
          ...process.env,
          SEDFLEET_TOKEN: token,
          SEDFLEET_LOCAL_MACHINE: 'local',
          CUDA_VISIBLE_DEVICES: device.id,
        },
        execArgv: [],
        stdio: ['ignore', 'ignore', 'pipe', 'ipc'],
        detached: true,
      },
    );
    this.children.add(child);
    let output = '';
    child.stderr!.on('data', (text) => (output = (output + text).slice(-2000)));
    child.on('close', (code) => {
      this.children.delete(child);
      if (this.stopping) return;
      if (code) return this.onFailure(new ExplainedError(`${name} gave up: ${output.trim()}`));
      const isSteady = performance.now() - startedAt > STEADY_MILLISECONDS;
      const wait = isSteady ? 0 : Math.min(MAX_WAIT_MILLISECONDS, 2 * waited || FIRST_WAIT_MILLISECONDS);
      const restart = setTimeout(() => [this.restarts.delete(restart), this.start(name, device, threads, wait)], wait);
      this.restarts.add(restart);
    });
  }

  async stop(): Promise<void> {
    this.stopping = true;
    for (const restart of this.restarts) clearTimeout(restart);
    await Promise.all([...this.children].map((child) => (child.kill('SIGKILL') ? once(child, 'close') : undefined)));
  }
}

/** A shard's tensors are too small to keep more threads busy. */
const MAX_THREADS = 16;

export interface LocalOptions extends Partial<NatsAccess> {
  out: string;
  device: DeviceChoice;
  workers?: number;
  threads?: number;
  /** Uses workers of any hardware class, and so gives up equal bits. */
  mixedHardware?: boolean;
  diskBudget?: number;
  /** Serves one on loopback, and logs its link. */
  dashboard?: boolean;
  signal: AbortSignal;
  log(message: string): void;
}

export interface LocalJob {
  /** The most in any stage. */
  shards: number;
  /** The most workers that it can keep busy. */
  width: number;
  submit(coordinator: Coordinator, device: Device['kind']): Cursor;
}

/** The thread count follows from the shards and never from the workers, so that their number cannot change a result. */
function sizeFor(
  { shards, width }: LocalJob,
  devices: Device[],
  options: LocalOptions,
): { workers: number; threads: number } {
  const cores = availableParallelism();
  const threads = options.threads ?? Math.min(Math.max(1, Math.floor(cores / shards)), MAX_THREADS);
  const helpful =
    devices[0].kind === 'cuda' ? devices.length : Math.min(width, Math.max(1, Math.floor(cores / threads)));
  return { threads, workers: options.workers ?? helpful };
}

/** Left to itself, a job would keep to the kind of GPU whose worker happened to join first. */
const commonest = (devices: Device[]): Device[] =>
  devices.map(({ name }) => devices.filter((other) => other.name === name)).sort((a, b) => b.length - a.length)[0];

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

export async function* runLocally(job: LocalJob, options: LocalOptions): AsyncGenerator<RunEvent> {
  const { out, diskBudget, signal, log } = options;
  const given = options.nats === undefined ? undefined : natsAddress({ ...options, nats: options.nats });
  const found = await findDevices(options.device);
  const devices = options.mixedHardware ? found : commonest(found);
  const [device] = devices;
  await prepareDevice(device);
  let ownNats: LocalNats | undefined;
  const nats = async () => given ?? ((ownNats = await startOwnNats(options)) && natsAddress({ nats: ownNats.url }));
  const coordinator = await startCoordinator({
    out,
    folders: localFolders(resolve(out)),
    device,
    diskBudget,
    nats,
    // A caller's log takes a message alone.
    log: (message) => log(message),
  });
  let failure: Error | undefined;
  let dashboard: Dashboard | undefined;
  const stop = (): void => void coordinator.supervisor.stop();
  const local = new LocalWorkers(coordinator.socket, (error) => {
    failure = error;
    stop();
  });
  try {
    const cursor = job.submit(coordinator, device.kind);
    if (signal.aborted) stop();
    signal.addEventListener('abort', stop);
    const { workers, threads } = sizeFor(job, devices, options);
    if (workers > job.width) {
      log(
        `${workers - job.width} of the ${workers} workers will be spares, as shards is ${job.shards}; --shards splits a step`,
      );
    }
    for (let index = 0; index < workers; index++) {
      local.start(`worker-${index + 1}`, devices[index % devices.length], threads);
    }
    if (options.dashboard) {
      dashboard = await serveDashboard({ ...shownBy(coordinator), folder: resolve(out), address: '127.0.0.1:0' });
      // The folder may hold other sweeps, and newer ones.
      log(`Dashboard: ${dashboard.link}&job=${cursor.run}`);
    }
    for await (const event of coordinator.follow(cursor, true)) {
      if (failure) throw failure;
      yield event;
    }
  } finally {
    signal.removeEventListener('abort', stop);
    // The pages are to read the job's ending, which a failure here has yet to record.
    await coordinator.supervisor.stop();
    await dashboard?.seeOff();
    dashboard?.close();
    await coordinator.close();
    await local.stop();
    if (ownNats) await Promise.all([ownNats.stop(), rm(join(out, NATS_URL_FILE), { force: true })]);
  }
}
