import {
  credentials,
  Metadata,
  status,
  type ChannelCredentials,
  type ClientOptions,
  type ServiceError,
} from '@grpc/grpc-js';
import { InputError } from '../errors.js';
import { CHANNEL_OPTIONS, WINDOW_BYTES } from './contract.js';

export interface Endpoint {
  address: string;
  token: string;
}

export function dial<Client>(
  Service: new (address: string, credentials: ChannelCredentials, options: ClientOptions) => Client,
  { address }: Endpoint,
): Client {
  if (!/^[^\s/]+:\d{1,5}$/.test(address)) throw new InputError(`the address "${address}" is not HOST:PORT`);
  return new Service(address, credentials.createInsecure(), {
    ...CHANNEL_OPTIONS,
    'grpc-node.flow_control_window': WINDOW_BYTES,
    'grpc.initial_reconnect_backoff_ms': 100,
    'grpc.max_reconnect_backoff_ms': 2000,
    'grpc.dns_min_time_between_resolutions_ms': 2000,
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

const REFUSALS = [status.UNAUTHENTICATED, status.FAILED_PRECONDITION, status.INVALID_ARGUMENT];

/** Throws if the coordinator said no, which trying again cannot change. */
export function throwIfRefused(error: unknown, { address }: Endpoint): void {
  const { code, details } = error as ServiceError;
  if (REFUSALS.includes(code)) throw new InputError(`the coordinator at ${address} refused: ${details}`);
}
