import { setTimeout as sleep } from 'node:timers/promises';
import type { FleetClient } from '../proto/generated/sedfleet/v1/Fleet.js';
import type { Features__Output as Features } from '../proto/generated/sedfleet/v1/Features.js';
import type { Result } from '../proto/generated/sedfleet/v1/Result.js';
import type { Task__Output as Task } from '../proto/generated/sedfleet/v1/Task.js';
import { bytesOf } from '../shared/bytes.js';
import type { Device } from '../shared/engine/devices.js';
import { prepareEngine } from '../shared/engine/launch.js';
import { messageOf } from '../shared/errors.js';
import { release } from '../shared/release.js';
import { authorised, dial, throwIfRefused, unary, type Endpoint } from '../shared/rpc/client.js';
import { services } from '../shared/rpc/contract.js';
import { mapVectors } from '../shared/training/vectors.js';
import { TaskRunner } from './tasks.js';

const REJOIN_MILLISECONDS = 250;

export interface WorkerOptions extends Endpoint {
  name: string;
  device: Device;
  threads: number;
  signal: AbortSignal;
  log(message: string): void;
}

async function perform(task: Task, runner: TaskRunner, client: FleetClient, options: WorkerOptions): Promise<Result> {
  try {
    const { vectors, steps } = await runner.run(task, (steps) =>
      // The result repeats every step, so a report that is lost costs nothing.
      client.reportProgress({ task: task.id, steps }, authorised(options), () => {}),
    );
    return { task: task.id, vectors: mapVectors(vectors, bytesOf), steps };
  } catch (error) {
    if (!options.signal.aborted) options.log(`a task failed: ${messageOf(error)}`);
    return { task: task.id, failure: messageOf(error) };
  }
}

/** Works for a coordinator until `signal` aborts, and joins it again whenever the connection is lost. */
export async function runWorker(options: WorkerOptions): Promise<void> {
  const { address, name, device, threads, signal, log } = options;
  const client = dial(services.Fleet, options);
  await prepareEngine(device);
  const hello = { name, release: release(), device: device.kind, hardware: device.name, threads };
  const runner = new TaskRunner(device, threads, async (hash) => {
    return (await unary<Features>((done) => client.fetchFeatures({ hash }, authorised(options), done))).data;
  });
  let leave = (): void => {};
  signal.addEventListener('abort', () => {
    // Leaving first hands the task in progress to another worker, with no blame on this one.
    leave();
    runner.close();
  });
  let lastProblem = '';
  try {
    while (!signal.aborted) {
      const tasks = client.join(hello, authorised(options));
      leave = () => tasks.cancel();
      tasks.on('error', () => {});
      tasks.on('metadata', () => {
        lastProblem = '';
        log(`joined ${address} as ${name}, on ${device.name}`);
      });
      try {
        for await (const task of tasks) {
          const result = await perform(task, runner, client, options);
          if (!signal.aborted) await unary((done) => client.reportResult(result, authorised(options), done));
        }
      } catch (error) {
        throwIfRefused(error, options);
        if (!signal.aborted && !lastProblem) log((lastProblem = `waiting for ${address}: ${messageOf(error)}`));
      }
      leave();
      if (!signal.aborted) await sleep(REJOIN_MILLISECONDS);
    }
  } finally {
    runner.close();
    client.close();
  }
}
