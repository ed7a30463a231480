import { timingSafeEqual } from 'node:crypto';
import type { Http2Server } from 'node:http2';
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
import { CHANNEL_OPTIONS, WINDOW_BYTES } from '../shared/rpc/contract.js';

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

/** grpc-js leaves a server at HTTP/2's 64 KB windows, so a gradient would take 70 round trips, and has no option. */
function widenWindows(server: Server): void {
  for (const http2 of (server as unknown as { http2Servers: Map<Http2Server, unknown> }).http2Servers.keys()) {
    http2.updateSettings({ initialWindowSize: WINDOW_BYTES, maxFrameSize: 2 ** 20 });
    http2.on('session', (session) => session.setLocalWindowSize(WINDOW_BYTES));
  }
}

/** Returns the address, with the port that was chosen for a port of 0. */
export async function listen(server: Server, address: string): Promise<string> {
  try {
    if (!/:\d+$/.test(address)) throw new Error('it is not HOST:PORT');
    const port = await promisify(server.bindAsync).call(server, address, ServerCredentials.createInsecure());
    widenWindows(server);
    return address.replace(/\d+$/, String(port));
  } catch (error) {
    throw new InputError(`cannot listen on ${address}: ${messageOf(error)}`);
  }
}
