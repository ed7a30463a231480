import { timingSafeEqual } from 'node:crypto';
import { promisify } from 'node:util';
import {
  logVerbosity,
  Server,
  ServerCredentials,
  ServerInterceptingCall,
  setLogVerbosity,
  status,
  type ServerInterceptor,
} from '@grpc/grpc-js';
import { InputError, messageOf } from '../shared/errors.js';
import { sha256 } from '../shared/hash.js';
import { CHANNEL_OPTIONS } from '../shared/rpc/contract.js';

/** Turns a stranger away before any of the request's body is read. */
function requireToken(token: string): ServerInterceptor {
  const digest = (text: string): Buffer => Buffer.from(sha256(text));
  const expected = digest(`Bearer ${token}`);
  return (_method, call) =>
    new ServerInterceptingCall(call, {
      start: (listen) =>
        listen({
          onReceiveMetadata(metadata, next) {
            if (timingSafeEqual(digest(String(metadata.get('authorization')[0])), expected)) next(metadata);
            else call.sendStatus({ code: status.UNAUTHENTICATED, details: 'the token is wrong or missing' });
          },
        }),
    });
}

export function createServer(token: string): Server {
  // grpc-js would print a failure to listen as well as return it.
  if (!process.env.GRPC_VERBOSITY) setLogVerbosity(logVerbosity.NONE);
  return new Server({ ...CHANNEL_OPTIONS, interceptors: [requireToken(token)] });
}

/** Returns the address, with the port that was chosen for a port of 0. */
export async function listen(server: Server, address: string): Promise<string> {
  try {
    if (!/:\d+$/.test(address)) throw new Error('it is not HOST:PORT');
    const port = await promisify(server.bindAsync).call(server, address, ServerCredentials.createInsecure());
    return address.replace(/\d+$/, String(port));
  } catch (error) {
    throw new InputError(`cannot listen on ${address}: ${messageOf(error)}`);
  }
}
