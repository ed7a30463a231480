// A coordinator's client. Each call outlasts lost messages, and a restart once the coordinator has answered.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { status, type CallOptions, type Client as RpcClient, type Metadata, type ServiceError } from '@grpc/grpc-js';
import type { ControlClient } from '../../proto/generated/sedfleet/v1/Control.js';
import { authorised, dial, retryRpc, throwIfRefused } from '../../shared/rpc/client.js';
import { services } from '../../shared/rpc/contract.js';
import { isSocket, STOPPING, type Endpoint } from '../../shared/rpc/endpoint.js';
import { ExplainedError, messageOf } from '../../shared/util/errors.js';
import type { RunSettings } from '../jobs/runs.js';
import type { Submission } from '../jobs/submission.js';
import type { Action, Steered, Target } from '../jobs/steering.js';
import type { Cursor } from '../jobs/supervisor.js';
import type { NamedFile } from '../sweep/results.js';
import type { FleetHistory } from '../reports/fleet.js';
import type { Status } from '../reports/status.js';
import type { RunEvent } from '../store/events.js';
import type { SweepPlan } from '../sweep/plan.js';
import type { SweepSettings } from '../store/records.js';

const RETRY_MILLISECONDS = 500;

export type Done<Response> = (error: ServiceError | null, response?: Response) => void;
type Start<Stub, Response> = (stub: Stub, metadata: Metadata, options: CallOptions, done: Done<Response>) => void;

/** To one of a coordinator's services. */
export abstract class Connection<Stub extends RpcClient> {
  protected abstract readonly Service: Parameters<typeof dial<Stub>>[0];
  /** The wait for a reply, before a call is made again. */
  protected abstract readonly patienceMilliseconds: number;
  protected reached = false;
  private stub?: Stub;

  /** `log` hears when the coordinator is lost. */
  constructor(
    protected readonly endpoint: Endpoint,
    protected readonly log: (message: string) => void = () => {},
  ) {}

  close(): void {
    this.stub?.close();
    this.stub = undefined;
  }

  /** Ends its calls too, which would otherwise wait for the coordinator to come back. */
  giveUp(): void {
    this.reached = false;
    this.close();
  }

  protected async connect(): Promise<Stub> {
    if (this.stub) return this.stub;
    const stub = await dial(this.Service, this.endpoint);
    // Another call may have dialled meanwhile.
    return (this.stub ??= stub);
  }

  /** Throws unless it is worth trying again. A private socket does not come back. */
  protected async recover(error: unknown, told: boolean): Promise<void> {
    const { endpoint } = this;
    const { code, details } = error as ServiceError;
    throwIfRefused(error, endpoint);
    if (code === status.INTERNAL && !/RST_STREAM/.test(details)) {
      throw new ExplainedError(`the coordinator failed: ${details}`);
    }
    this.close();
    if (!this.reached || isSocket(endpoint.address)) {
      throw new ExplainedError(`cannot reach the coordinator at ${endpoint.address}: ${details ?? messageOf(error)}`);
    }
    if (!told) this.log(`Waiting for ${endpoint.address} to come back`);
    await sleep(RETRY_MILLISECONDS);
  }

  protected async persist<Result>(use: (stub: Stub) => Promise<Result>): Promise<Result> {
    for (let lost = false; ; lost = true) {
      try {
        const stub = await this.connect();
        this.reached = true;
        return await use(stub);
      } catch (error) {
        await this.recover(error, lost);
      }
    }
  }

  protected call<Response>(start: Start<Stub, Response>): Promise<Response> {
    const metadata = authorised(this.endpoint);
    return this.persist((stub) =>
      retryRpc<Response>(this.patienceMilliseconds, (...rest) => start(stub, metadata, ...rest)),
    );
  }
}

const messageFor = ({ settings, data, out, threads, mixedHardware, sharding }: Submission<unknown>) => ({
  requestId: randomUUID(),
  settings: JSON.stringify(settings),
  data,
  out,
  threads,
  mixedHardware,
  sharding,
});

export class Client extends Connection<ControlClient> {
  protected readonly Service = services.Control;
  protected readonly patienceMilliseconds = 5000;

  submitRun(submission: Submission<RunSettings>): Promise<Cursor> {
    const message = messageFor(submission);
    return this.callAlone((control, ...rest) => control.submitRun(message, ...rest));
  }

  submitSweep(submission: Submission<SweepSettings>): Promise<Cursor> {
    const message = messageFor(submission);
    return this.callAlone((control, ...rest) => control.submitSweep(message, ...rest));
  }

  async planSweep(submission: Submission<SweepSettings>): Promise<SweepPlan> {
    const message = messageFor(submission);
    const { json } = await this.callAlone<{ json: string }>((control, ...rest) => control.planSweep(message, ...rest));
    return JSON.parse(json);
  }

  status(name = '.'): Promise<Status> {
    return this.parsed((control, ...rest) => control.getStatus({ name }, ...rest));
  }

  fleet(busySeconds?: number): Promise<FleetHistory> {
    return this.parsed((control, ...rest) => control.getFleet({ busySeconds }, ...rest));
  }

  steer(target: Target, action: Action): Promise<Steered[]> {
    const message = { requestId: randomUUID(), target, action };
    return this.parsed((control, ...rest) => control.steer(message, ...rest));
  }

  files(target: Target): Promise<NamedFile[]> {
    return this.persist(async (control) => {
      const files = new Map<string, Buffer[]>();
      for await (const { file, data } of control.fetch(target, authorised(this.endpoint))) {
        files.set(file, [...(files.get(file) ?? []), data]);
      }
      return [...files].map(([name, chunks]) => [name, Buffer.concat(chunks)]);
    });
  }

  /** Each event after the cursor, once and in order. With `wait`, until the job has ended. */
  async *follow({ ...cursor }: Cursor, wait = true): AsyncGenerator<RunEvent> {
    for (let lost = false; ; lost = true) {
      try {
        for await (const { json } of (await this.connect()).follow({ cursor, wait }, authorised(this.endpoint))) {
          const event: RunEvent = JSON.parse(json);
          [cursor.after, lost, this.reached] = [event.number, false, true];
          yield event;
        }
        return;
      } catch (error) {
        if (isSocket(this.endpoint.address) && (error as ServiceError).details === STOPPING) return;
        await this.recover(error, lost);
      }
    }
  }

  /** Megabytes that go up while others come down would deadlock a connection, so a submission has its own. */
  private async callAlone<Response>(start: Start<ControlClient, Response>): Promise<Response> {
    const own = new Client(this.endpoint, this.log);
    own.reached = this.reached;
    try {
      return await own.call(start);
    } finally {
      this.reached ||= own.reached;
      own.close();
    }
  }

  private async parsed<Value>(start: Start<ControlClient, { json: string }>): Promise<Value> {
    return JSON.parse((await this.call(start)).json);
  }
}
