import { setTimeout as sleep } from 'node:timers/promises';
import {
  Metadata,
  status,
  type CallOptions,
  type ChannelCredentials,
  type ClientOptions,
  type ServiceError,
} from '@grpc/grpc-js';
import { InputError } from '../errors.js';
import { CHANNEL_OPTIONS, WINDOW_BYTES } from './contract.js';
import { isSocket, type Endpoint } from './endpoint.js';
import { trust } from './trust.js';

export async function dial<Client>(
  Service: new (address: string, credentials: ChannelCredentials, options: ClientOptions) => Client,
  endpoint: Endpoint,
): Promise<Client> {
  const { credentials, options } = await trust(endpoint);
  return new Service(endpoint.address, credentials, {
    ...CHANNEL_OPTIONS,
    ...options,
    'grpc-node.flow_control_window': WINDOW_BYTES,
    // A client that dials again gets a new connection, with no wait left over from the last.
    'grpc.use_local_subchannel_pool': 1,
    'grpc.enable_retries': 0,
    'grpc.enable_http_proxy': 0,
  });
}

export function authorised({ token }: Endpoint): Metadata {
  const metadata = new Metadata();
  metadata.set('authorization', `Bearer ${token}`);
  return metadata;
}

/** Turns a unary call's callback into a promise. */
export function unary<Response>(
  start: (done: (error: ServiceError | null, response?: Response) => void) => void,
): Promise<Response> {
  return new Promise((resolve, reject) => start((error, response) => (error ? reject(error) : resolve(response!))));
}

const REFUSALS = [
  status.UNAUTHENTICATED,
  status.PERMISSION_DENIED,
  status.FAILED_PRECONDITION,
  status.INVALID_ARGUMENT,
];

/** Throws if the coordinator said no, or is not to be trusted, which trying again cannot change. */
export function throwIfRefused(error: unknown, { address }: Endpoint): void {
  if (error instanceof InputError) throw error;
  const { code, details } = error as ServiceError;
  if (!REFUSALS.includes(code)) return;
  throw new InputError(isSocket(address) ? details : `the coordinator at ${address} refused: ${details}`);
}

/** A request or its reply was lost on a connection that still stands, or came too soon after others. */
const REPEATABLE = [status.DEADLINE_EXCEEDED, status.RESOURCE_EXHAUSTED];
const [REPEATS, REPEAT_PAUSE_MILLISECONDS] = [6, 100];

/** A unary call that is made again, with twice the patience, when no reply comes. Every call can be repeated. */
export async function insist<Response>(
  milliseconds: number,
  start: (options: CallOptions, done: (error: ServiceError | null, response?: Response) => void) => void,
): Promise<Response> {
  for (let repeat = 0; ; await sleep(REPEAT_PAUSE_MILLISECONDS * 2 ** repeat++)) {
    try {
      return await unary<Response>((done) => start({ deadline: Date.now() + milliseconds * 2 ** repeat }, done));
    } catch (error) {
      if (repeat === REPEATS || !REPEATABLE.includes((error as ServiceError).code)) throw error;
    }
  }
}
