import { setTimeout as sleep } from 'node:timers/promises';
import type { Device } from '../shared/engine/devices.js';
import { prepareEngine } from '../shared/engine/launch.js';
import { messageOf } from '../shared/errors.js';
import { release } from '../shared/release.js';
import { dial, throwIfRefused } from '../shared/rpc/client.js';
import { services } from '../shared/rpc/contract.js';
import { Membership, type MembershipOptions } from './membership.js';
import { TaskRunner } from './tasks.js';

/** The mean. Each wait is random, so that a pool does not come back all at once. */
const REJOIN_MILLISECONDS = 300;

export interface WorkerOptions extends Pick<MembershipOptions, 'endpoint' | 'signal' | 'log' | 'onTask'> {
  name: string;
  device: Device;
  threads: number;
  slots: number;
  onMembership(joined: boolean): void;
}

/** Works for a coordinator until `signal` aborts, and joins it again whenever the connection is lost. */
export async function runWorker(options: WorkerOptions): Promise<void> {
  const { endpoint, name, device, threads, slots, signal, log, onMembership } = options;
  await prepareEngine(device);
  const runners = Array.from({ length: slots }, () => new TaskRunner(device, threads));
  runners[0].start();
  const hello = { name, release: release(), device: device.kind, hardware: device.name, threads, slots };
  let waiting = false;
  function onJoined(): void {
    waiting = false;
    onMembership(true);
    log(`Joined ${endpoint.address} as ${name}, on ${device.name}`);
  }
  try {
    while (!signal.aborted) {
      try {
        const client = await dial(services.Fleet, endpoint);
        const membership = new Membership(client, { ...options, hello, runners, onJoined });
        await (signal.aborted ? Promise.resolve() : membership.serve()).finally(() => client.close());
      } catch (error) {
        throwIfRefused(error, endpoint);
        onMembership(false);
        if (!waiting) log(`Waiting for ${endpoint.address}: ${messageOf(error)}`);
        waiting = true;
        await sleep((0.5 + Math.random()) * REJOIN_MILLISECONDS);
      }
    }
  } finally {
    for (const runner of runners) runner.close();
  }
}
