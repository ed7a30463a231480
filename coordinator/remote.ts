import { setTimeout as sleep } from 'node:timers/promises';
import type { RunRequest } from '../proto/generated/sedfleet/v1/RunRequest.js';
import { ExplainedError, messageOf } from '../shared/errors.js';
import { authorised, dial, throwIfRefused, unary, type Endpoint } from '../shared/rpc/client.js';
import { services } from '../shared/rpc/contract.js';
import type { RunEvent } from './events/types.js';
import type { Cursor } from './runs.js';

const RETRY_MILLISECONDS = 500;

/** Submits a run and follows it to its end, through any restarts of the coordinator. */
export async function* trainRemotely(
  request: RunRequest,
  endpoint: Endpoint,
  log: (message: string) => void,
): AsyncGenerator<RunEvent> {
  const client = dial(services.Control, endpoint);
  try {
    const cursor = await unary<Cursor>((done) => client.submit(request, authorised(endpoint), done)).catch((error) => {
      throwIfRefused(error, endpoint);
      throw new ExplainedError(`cannot submit to ${endpoint.address}: ${messageOf(error)}`);
    });
    log(`Run ${cursor.run} is on ${endpoint.address}, and goes on if this command ends`);
    for (let lost = false; ; await sleep(RETRY_MILLISECONDS)) {
      try {
        for await (const { json } of client.follow(cursor, authorised(endpoint))) {
          const event: RunEvent = JSON.parse(json);
          cursor.after = event.number;
          lost = false;
          yield event;
          if (event.type === 'run' && (event.state === 'finished' || event.state === 'failed')) return;
        }
      } catch (error) {
        throwIfRefused(error, endpoint);
        if (!lost) log(`Waiting for ${endpoint.address} to come back`);
        lost = true;
      }
    }
  } finally {
    client.close();
  }
}
