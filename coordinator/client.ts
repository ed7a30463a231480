// A coordinator's client.
import { randomUUID } from 'node:crypto';
import type { CallOptions, Metadata, ServiceError } from '@grpc/grpc-js';
import type { ControlClient } from '../proto/generated/sedfleet/v1/Control.js';
import { authorised } from '../shared/rpc/client.js';
import { services } from '../shared/rpc/contract.js';
import { isSocket, STOPPING } from '../shared/rpc/endpoint.js';
import type { Cursor } from './conductor.js';
import { Connection, type Done } from './connection.js';
import type { RunEvent } from './events/types.js';
import type { RunSettings, Submission } from './requests.js';
import type { NamedFile } from './status/files.js';
import type { Status } from './status/types.js';
import type { Action, Steered, Target } from './steering.js';
import type { SweepPlan } from './sweep/plan.js';
import type { SweepSettings } from './sweep/spec.js';

const messageFor = ({ settings, data, out, threads }: Submission<unknown>) => ({
  requestId: randomUUID(),
  settings: JSON.stringify(settings),
  data,
  out,
  threads,
});

export class Client extends Connection<ControlClient> {
  protected readonly Service = services.Control;
  protected readonly patienceMilliseconds = 5000;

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

  private async parsed<Value>(
    start: (control: ControlClient, metadata: Metadata, options: CallOptions, done: Done<{ json: string }>) => void,
  ): Promise<Value> {
    return JSON.parse((await this.call(start)).json);
  }
}
