// A network that can go silent: it closes nothing and says nothing, as when a route is lost.
import { once } from 'node:events';
import { connect, createServer } from 'node:net';

/** The coordinator's options, with the proxy's port in place of its own. */
export async function standInFor(coordinator, server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const redirect = (text) => text.replace(coordinator.address, `127.0.0.1:${server.address().port}`);
  const { joinString, tokenFile, access, workerAccess } = coordinator;
  return {
    tokenFile,
    joinString: redirect(joinString),
    access: access.map(redirect),
    workerAccess: workerAccess.map(redirect),
  };
}

export async function startTcpProxy(rig) {
  const { port } = rig.coordinator;
  const links = new Set();
  const sockets = [];
  let silent = false;
  const join = ([near, far]) => near.pipe(far).pipe(near);
  const server = createServer({ noDelay: true }, (near) => {
    const link = [near, connect({ port, host: '127.0.0.1', noDelay: true })];
    for (const socket of link) sockets.push(socket.on('error', () => {}));
    links.add(link);
    if (!silent) join(link);
  });
  rig.atEnd(() => [server.close(), sockets.forEach((socket) => socket.destroy())]);
  return {
    ...(await standInFor(rig.coordinator, server)),
    silence() {
      silent = true;
      for (const socket of [...links].flat()) socket.unpipe();
    },
    /** What was held back arrives, unless the network has forgotten its connections. */
    heal({ forget = false } = {}) {
      silent = false;
      if (forget) links.clear();
      links.forEach(join);
    },
  };
}
