import { once } from 'node:events';
import { print } from '../../shared/cli.js';
import { stopSignal } from '../../shared/process/signals.js';
import { serveDashboard } from '../dashboard/serve.js';
import { isAttended } from '../presence.js';
import { withSource } from '../source.js';

export async function dashboardCommand(folder: string, options: { port?: number; json?: boolean }): Promise<void> {
  const signal = stopSignal();
  // A coordinator may come and go, so it is looked for each time.
  const look = () =>
    withSource(folder, {}, async ({ source, root, name }) => ({ root: root!, name, ...(await source.status(name)) }));
  const { root, name } = await look();
  const dashboard = await serveDashboard({
    root,
    name,
    attended: () => isAttended(root),
    fleet: async () => (isAttended(root) ? (await look()).fleet : null),
    address: options.port === undefined ? undefined : `127.0.0.1:${options.port}`,
  });
  print({ url: dashboard.link }, options, ({ url }) => `Dashboard: ${url}`);
  if (!signal.aborted) await once(signal, 'abort');
  dashboard.close();
}
