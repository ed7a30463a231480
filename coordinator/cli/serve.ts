import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { hostname } from 'node:os';
import { resolve } from 'node:path';
import { findDevices, type Device, type DeviceChoice } from '../../shared/engine/devices.js';
import { InputError } from '../../shared/errors.js';
import { serveHealth } from '../../shared/health.js';
import { createLog, type LogFormat } from '../../shared/log.js';
import { stopSignal } from '../../shared/process/signals.js';
import { joinString } from '../../shared/rpc/endpoint.js';
import { resumeInterrupted, startCoordinator, type Coordinator } from '../coordinator.js';
import { credentialsFor, type CredentialOptions, type Credentials } from '../credentials.js';
import { attendedBy, serveDashboard, type Dashboard } from '../dashboard/serve.js';
import { natsAddress, type NatsAccess } from '../events/nats.js';
import { confinedFolders } from '../folders.js';
import { coordinatorMetrics } from '../metrics.js';
import { wantedWorkers } from '../status/fleet-report.js';
import { formatWorker } from './format.js';

export interface ServeOptions extends CredentialOptions, Partial<NatsAccess> {
  data?: string;
  listen: string;
  device: DeviceChoice;
  prefer?: Device['kind'];
  diskBudget?: number;
  dashboard?: string | false;
  dashboardHost?: string[];
  health?: string;
  logFormat?: LogFormat;
}

function announce({ address, log }: Coordinator, { client, worker, certificate }: Credentials): void {
  const join = joinString(address!.replace(/^(0\.0\.0\.0|\[::\])(?=:)/, hostname()), certificate.pin);
  log(`Listening on ${address}, with the join string ${join}`, { address, join });
  log(`Workers need the token in ${worker.source}, and clients the one in ${client.source}`);
}

export async function coordinatorCommand(options: ServeOptions): Promise<void> {
  const { out, data, listen, prefer, diskBudget, health } = options;
  if (data !== undefined && !existsSync(data)) throw new InputError(`the data folder ${data} does not exist`);
  const signal = stopSignal();
  const log = createLog('coordinator', options.logFormat);
  const nats = options.nats === undefined ? undefined : natsAddress({ ...options, nats: options.nats });
  const [device] = await findDevices(options.device);
  let credentials: Credentials | undefined;
  let dashboard: Dashboard | undefined;
  const coordinator = await startCoordinator({
    out,
    device,
    prefer,
    diskBudget,
    log,
    folders: confinedFolders(resolve(out), data),
    network: async () => ({ listen, ...(credentials = await credentialsFor(options)) }),
    nats: async () => nats,
  });
  try {
    coordinator.fleet.on('worker', (news) => log(formatWorker(news), { worker: news }));
    coordinator.conductor.on('state', ({ id, folder, state, error }) =>
      log(`${folder} is ${state}${error ? `: ${error}` : ''}`, { id, folder, state }),
    );
    // Before any wait: a client that is back already would be told that its work has stopped.
    resumeInterrupted(coordinator);
    if (options.dashboard !== false) {
      dashboard = await serveDashboard({
        ...attendedBy(coordinator),
        confined: { data: data && resolve(data) },
        address: options.dashboard,
        hosts: options.dashboardHost,
        token: credentials!.client.token,
        certificate: credentials!.certificate,
      });
      log(`The dashboard is at ${dashboard.url}, and asks for the clients' token`, { dashboard: dashboard.url });
    }
    if (health) {
      const pages = { '/scale': () => ({ wanted: wantedWorkers(coordinator.sweeps) }) };
      await serveHealth(health, { metrics: coordinatorMetrics(coordinator), ready: () => !signal.aborted, pages });
    }
    announce(coordinator, credentials!);
    if (!signal.aborted) await once(signal, 'abort');
  } finally {
    dashboard?.close();
    await coordinator.close();
  }
}
