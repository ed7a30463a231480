// Stands between the coordinator and its callers with the coordinator's own certificate, and mistreats unary calls.
import { readFileSync } from 'node:fs';
import { connect, constants, createSecureServer } from 'node:http2';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { services } from '../../../dist/shared/rpc/contract.js';
import { standInFor } from './tcp-proxy.js';

const nameOf = (path) => path.split('/').at(-1);

/** For the first calls of each unary method. Every later call arrives twice at once. */
const FATES = [
  [services.Fleet, ['lost request', 'cut reply', 'lost reply']],
  [services.Control, ['lost request', 'cut reply', 'lost reply']],
  // A push would wait two minutes for a message that is lost in silence.
  [services.Data, ['cut reply']],
].flatMap(([{ service }, fates]) =>
  Object.values(service).flatMap(({ path, responseStream }) => (responseStream ? [] : [[nameOf(path), fates]])),
);

function relay(from, to) {
  from.on('response', (headers, flags) => {
    if (to.closed) return;
    const endStream = Boolean(flags & constants.NGHTTP2_FLAG_END_STREAM);
    to.respond(headers, { endStream, waitForTrailers: !endStream });
    if (endStream) return;
    const trailers = new Promise((resolve) => from.on('trailers', resolve).on('close', () => resolve({})));
    to.on('wantTrailers', () => trailers.then((fields) => to.closed || to.sendTrailers(fields)));
    from.pipe(to);
  });
  to.on('close', () => from.close(constants.NGHTTP2_CANCEL));
}

export async function startRpcProxy(rig) {
  const pem = readFileSync(join(rig.coordinator.out, 'tls.pem'));
  const fates = new Map(FATES.map(([method, all]) => [method, [...all]]));
  const requests = [];
  let upstream;

  function send({ headers, body }) {
    if (!upstream || upstream.closed || upstream.destroyed) {
      const options = { ca: pem, checkServerIdentity: () => {} };
      upstream = connect(`https://${rig.coordinator.address}`, options).on('error', () => {});
    }
    return upstream
      .request(headers)
      .on('error', () => {})
      .end(body);
  }

  /** Resolves to whether the coordinator answered it. */
  const deliver = (request) =>
    new Promise((resolve) => {
      const call = send(request).resume();
      call.on('response', () => resolve(true)).on('close', () => resolve(false));
    });

  const server = createSecureServer({ cert: pem, key: pem }).on('stream', async (stream, headers) => {
    const body = await buffer(stream.on('error', () => {}).iterator({ destroyOnReturn: false })).catch(() => {});
    if (!body) return;
    const request = { method: nameOf(headers[':path']), headers, body };
    if (!fates.has(request.method)) return relay(send(request), stream);
    requests.push(request);
    const fate = fates.get(request.method).shift();
    if (fate === 'lost request') return;
    const delivered = deliver(request);
    if (!fate) relay(send(request), stream);
    else if (fate === 'cut reply') await delivered.then(() => stream.close(constants.NGHTTP2_REFUSED_STREAM));
  });
  server.on('session', (session) => rig.atEnd(() => session.destroy()));
  rig.atEnd(() => [server.close(), upstream?.destroy()]);
  return {
    ...(await standInFor(rig.coordinator, server)),
    /** The methods that have not met every fate. */
    spared: () => [...fates.keys()].filter((method) => fates.get(method).length > 0),
    /** Delivers every request so far again, newest first. Resolves to whether all were answered. */
    async replay() {
      for (const request of requests.toReversed()) if (!(await deliver(request))) return false;
      return true;
    },
  };
}
