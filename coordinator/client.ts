// A coordinator's client. Each call outlasts lost messages, and a restart of the coordinator once it has answered.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { status, type CallOptions, type Metadata, type ServiceError } from '@grpc/grpc-js';
import type { ControlClient } from '../proto/generated/sedfleet/v1/Control.js';
import { ExplainedError, messageOf } from '../shared/errors.js';
import { authorised, dial, insist, throwIfRefused } from '../shared/rpc/client.js';
import { services } from '../shared/rpc/contract.js';
import { isSocket, type Endpoint } from '../shared/rpc/endpoint.js';
import type { Cursor } from './conductor.js';
import { isEnding, type RunEvent } from './events/types.js';
import type { RunSettings, Submission } from './requests.js';
import type { NamedFile } from './status/files.js';
import type { Status } from './status/types.js';
import type { Action, Steered, Target } from './steering.js';
import type { SweepPlan } from './sweep/plan.js';
import type { SweepSettings } from './sweep/spec.js';

const RETRY_MILLISECONDS = 500;
const PATIENCE_MILLISECONDS = 5000;

type Done<Response> = (error: ServiceError | null, response?: Response) => void;

const messageFor = ({ settings, data, out, threads }: Submission<unknown>) => ({
  requestId: randomUUID(),
  settings: JSON.stringify(settings),
  data,
  out,
  threads,
});

export class Client {
  private connection?: ControlClient;
  private reached = false;

  /** `log` hears when the coordinator is lost. */
  constructor(
    private readonly endpoint: Endpoint,
    private readonly log: (message: string) => void = () => {},
  ) {}

  submitRun(submission: Submission<RunSettings>): Promise<Cursor> {
    const message = messageFor(submission);
    return this.call((control, ...rest) => control.submitRun(message, ...rest));
  }

  submitSweep(submission: Submission<SweepSettings>): Promise<Cursor> {
    const message = messageFor(submission);
    return this.call((control, ...rest) => control.submitSweep(message, ...rest));
  }

  planSweep(submission: Submission<SweepSettings>): Promise<SweepPlan> {
    return this.parsed((control, ...rest) => control.planSweep(messageFor(submission), ...rest));
  }

  status(name = '.'): Promise<Status> {
    return this.parsed((control, ...rest) => control.getStatus({ name }, ...rest));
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

  /** Each event after the cursor, once and in order. With `wait`, until the work has ended. */
  async *follow({ ...cursor }: Cursor, wait = true): AsyncGenerator<RunEvent> {
    for (let lost = false, stopped = false; ;) {
      try {
        for await (const { json } of (await this.connect()).follow({ cursor, wait }, authorised(this.endpoint))) {
          const event: RunEvent = JSON.parse(json);
          [cursor.after, lost, stopped] = [event.number, false, isEnding(event) && event.state === 'stopped'];
          this.reached = true;
          yield event;
        }
        // What a coordinator stops, it goes on with when it is back.
        if (!wait || !stopped || isSocket(this.endpoint.address)) return;
        await sleep(RETRY_MILLISECONDS);
      } catch (error) {
        await this.recover(error, lost);
        lost = true;
      }
    }
  }

  close(): void {
    this.connection?.close();
    this.connection = undefined;
  }

  private async connect(): Promise<ControlClient> {
    return (this.connection ??= await dial(services.Control, this.endpoint));
  }

  /** Throws unless it is worth trying again. A private socket does not come back. */
  private async recover(error: unknown, told: boolean): Promise<void> {
    const { endpoint } = this;
    const { code, details } = error as ServiceError;
    throwIfRefused(error, endpoint);
    if (code === status.INTERNAL && !/RST_STREAM/.test(details))
      throw new ExplainedError(`the coordinator failed: ${details}`);
    this.close();
    if (!this.reached || isSocket(endpoint.address)) {
      throw new ExplainedError(`cannot reach the coordinator at ${endpoint.address}: ${details ?? messageOf(error)}`);
    }
    if (!told) this.log(`Waiting for ${endpoint.address} to come back`);
    await sleep(RETRY_MILLISECONDS);
  }

  private async persist<Result>(use: (control: ControlClient) => Promise<Result>): Promise<Result> {
    for (let lost = false; ; lost = true) {
      try {
        const control = await this.connect();
        this.reached = true;
        return await use(control);
      } catch (error) {
        await this.recover(error, lost);
      }
    }
  }

  private call<Response>(
    start: (control: ControlClient, metadata: Metadata, options: CallOptions, done: Done<Response>) => void,
  ): Promise<Response> {
    const metadata = authorised(this.endpoint);
    return this.persist((control) =>
      insist<Response>(PATIENCE_MILLISECONDS, (...rest) => start(control, metadata, ...rest)),
    );
  }

  private async parsed<Value>(
    start: (control: ControlClient, metadata: Metadata, options: CallOptions, done: Done<{ json: string }>) => void,
  ): Promise<Value> {
    return JSON.parse((await this.call(start)).json);
  }
}
