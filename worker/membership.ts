// One stay in the fleet: from joining until the connection is lost or the worker has drained.
import { once } from 'node:events';
import { status, type ServiceError } from '@grpc/grpc-js';
import type { Features__Output as Features } from '../proto/generated/sedfleet/v1/Features.js';
import type { FleetClient } from '../proto/generated/sedfleet/v1/Fleet.js';
import type { Hello } from '../proto/generated/sedfleet/v1/Hello.js';
import type { Order__Output as Order } from '../proto/generated/sedfleet/v1/Order.js';
import type { Result } from '../proto/generated/sedfleet/v1/Result.js';
import type { Task__Output as Task } from '../proto/generated/sedfleet/v1/Task.js';
import { bytesOf } from '../shared/bytes.js';
import { messageOf } from '../shared/errors.js';
import type { Log } from '../shared/log.js';
import { authorised, insist } from '../shared/rpc/client.js';
import type { Endpoint } from '../shared/rpc/endpoint.js';
import { isDiskFull } from '../shared/storage/room.js';
import { mapVectors } from '../shared/training/vectors.js';
import { gatherFeatures } from './features.js';
import type { TaskRunner } from './tasks.js';

/** Within Kubernetes' default grace period of 30 s. */
const DRAIN_MILLISECONDS = 20_000;
/** The wait for a reply, with a further second for each 10 MB that is sent. */
const [PATIENCE_MILLISECONDS, BYTES_PER_MILLISECOND] = [2000, 10_000];

/** A fetch that got no answer says as little about the task as a full disk does. */
const isPassing = (error: unknown): boolean =>
  isDiskFull(error) || ('metadata' in (error as Error) && (error as ServiceError).code !== status.NOT_FOUND);

export interface MembershipOptions {
  endpoint: Endpoint;
  hello: Hello;
  runners: TaskRunner[];
  /** Starts the drain. */
  signal: AbortSignal;
  log: Log;
  onJoined(): void;
  onTask(kind: string, failed: boolean): void;
}

interface Running {
  interrupt: AbortController;
  /** It needs no compiling, so a drain waits for it. */
  quick: boolean;
  reported: Promise<void>;
}

export class Membership {
  private readonly running = new Map<string, Running>();
  /** Its reason is the error that ended the stay, or null after a drain. */
  private readonly ended = new AbortController();

  constructor(
    private readonly client: FleetClient,
    private readonly options: MembershipOptions,
  ) {}

  /** Resolves after a drain, and rejects when the connection is lost. */
  async serve(): Promise<void> {
    const { endpoint, hello, signal, onJoined } = this.options;
    const orders = this.client.join(hello, authorised(endpoint));
    const drain = (): void => void this.drain().then(() => this.ended.abort(null));
    signal.addEventListener('abort', drain);
    orders.on('metadata', onJoined).on('error', (error) => this.ended.abort(error));
    orders.on('status', () => this.ended.abort(new Error('it ended the stream')));
    orders.on('data', ({ task, abandon }: Order) => {
      if (!task) this.running.get(abandon!)?.interrupt.abort();
      else if (!signal.aborted) this.begin(task);
    });
    try {
      await once(this.ended.signal, 'abort');
      if (this.ended.signal.reason) throw this.ended.signal.reason;
    } finally {
      signal.removeEventListener('abort', drain);
      orders.cancel();
      for (const { interrupt } of this.running.values()) interrupt.abort();
    }
  }

  /** Hands back the steps that each lease has done. Whatever else it has goes to others when it leaves. */
  private async drain(): Promise<void> {
    const tasks = [...this.running.values()];
    for (const { interrupt } of tasks) interrupt.abort();
    this.options.log('Draining');
    const reported = Promise.all(tasks.filter(({ quick }) => quick).map((task) => task.reported));
    await Promise.race([reported, once(AbortSignal.timeout(DRAIN_MILLISECONDS), 'abort')]);
  }

  private begin(task: Task): void {
    const runner = this.options.runners[task.slot];
    const interrupt = new AbortController();
    const reported = this.perform(task, runner, interrupt.signal)
      .then((result) => this.report({ ...result, task: task.id, programs: [...runner.programs] }))
      // The coordinator would wait for this result for as long as the stream stayed open.
      .catch((error) => this.ended.abort(error))
      .finally(() => this.running.delete(task.id));
    this.running.set(task.id, { interrupt, quick: runner.programs.has(task.program), reported });
  }

  private async perform(task: Task, runner: TaskRunner, signal: AbortSignal): Promise<Result> {
    const { endpoint, log, onTask } = this.options;
    try {
      const { vectors, ...rest } = await runner.run(task, {
        gather: (excerpts) => gatherFeatures(excerpts, (hash) => this.fetchFeatures(hash)),
        // The result repeats every step, so a report that is lost costs nothing.
        onSteps: (steps) => {
          if (this.ended.signal.aborted) return;
          const deadline = Date.now() + PATIENCE_MILLISECONDS;
          this.client.reportProgress({ task: task.id, steps }, authorised(endpoint), { deadline }, () => {});
        },
        signal,
      });
      onTask(task.work!, false);
      return { vectors: mapVectors(vectors, bytesOf), ...rest };
    } catch (error) {
      if (signal.aborted) return { failure: 'it was interrupted', passing: true };
      onTask(task.work!, true);
      log(`A task failed: ${messageOf(error)}`);
      return { failure: messageOf(error), passing: isPassing(error) };
    }
  }

  private async fetchFeatures(hash: string): Promise<Uint8Array> {
    const metadata = authorised(this.options.endpoint);
    const features = await insist<Features>(PATIENCE_MILLISECONDS, (options, done) =>
      this.client.fetchFeatures({ hash }, metadata, options, done),
    );
    return features.data;
  }

  private async report(result: Result): Promise<void> {
    const { endpoint, signal } = this.options;
    const bytes = Object.values(result.vectors ?? {}).reduce((sum, { length }) => sum + length, 0);
    await insist(PATIENCE_MILLISECONDS + bytes / BYTES_PER_MILLISECOND, (options, done) =>
      this.client.reportResult({ ...result, draining: signal.aborted }, authorised(endpoint), options, done),
    );
  }
}
