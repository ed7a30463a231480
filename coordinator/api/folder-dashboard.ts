// The dashboard of a folder on this machine. Its coordinator is another process, which may come, go or hang.
import { resolve } from 'node:path';
import { serveDashboard, type Dashboard } from '../dashboard/serve.js';
import type { FleetHistory } from '../reports/fleet.js';
import { readStatus } from '../reports/status.js';
import { isInUse, readEndpointFile } from '../store/endpoint-file.js';
import type { Client } from './client.js';
import { withSource } from './source.js';

const PATIENCE_MILLISECONDS = 4000;

async function fleetIn(root: string, asking: Set<Client>, busySeconds?: number): Promise<FleetHistory | null> {
  const endpoint = readEndpointFile(root);
  if (!endpoint) return null;
  const client = new (await import('./client.js')).Client(endpoint);
  asking.add(client);
  return client.fleet(busySeconds).finally(() => [asking.delete(client), client.close()]);
}

/** Gives a function that says since when `ask` has had no answer. Calling it is also what asks, one at a time. */
function silenceOf(ask: () => Promise<unknown>): () => number | undefined {
  let since: number | undefined;
  let asking: Promise<unknown> | undefined;
  return () => {
    since ??= Date.now();
    asking ??= ask()
      .then(() => (since = undefined))
      .catch(() => {})
      .finally(() => (asking = undefined));
    return Date.now() - since > PATIENCE_MILLISECONDS ? since : undefined;
  };
}

/** Serves it on loopback. The caller closes it. */
export async function openDashboard(folder: string, port?: number): Promise<Dashboard> {
  const { root, name } = await withSource(folder, {}, async ({ root, name }) => ({ root: root!, name }));
  // From the store, so that a coordinator that hangs does not keep its folder from opening.
  readStatus(root, name);
  const asking = new Set<Client>();
  const dashboard = await serveDashboard({
    root,
    name,
    folder: resolve(folder),
    inUse: () => isInUse(root),
    fleet: (busySeconds) => fleetIn(root, asking, busySeconds),
    silentSince: silenceOf(() => fleetIn(root, asking)),
    address: port === undefined ? undefined : `127.0.0.1:${port}`,
  });
  return {
    ...dashboard,
    close() {
      dashboard.close();
      for (const client of asking) client.giveUp();
    },
  };
}
