// Serves a coordinator, with its dashboard and probes, until told to stop.
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { hostname } from 'node:os';
import { resolve } from 'node:path';
import { joinString } from '../../shared/rpc/endpoint.js';
import { serveHealth } from '../../shared/rpc/health.js';
import { findDevices, type Device, type DeviceChoice } from '../../shared/runtime/devices.js';
import { InputError } from '../../shared/util/errors.js';
import type { Log } from '../../shared/util/log.js';
import { shownBy, serveDashboard, type Dashboard } from '../dashboard/serve.js';
import type { WorkerNews } from '../fleet/workers.js';
import { natsAddress, type NatsAccess } from '../reports/nats/nats.js';
import { coordinatorMetrics } from '../reports/prometheus.js';
import { wantedWorkers } from '../reports/fleet.js';
import { resumeInterrupted } from '../jobs/steering.js';
import { startCoordinator, type Coordinator } from '../server/coordinator.js';
import { credentialsFor, type CredentialOptions, type Credentials } from '../server/credentials.js';
import { confinedFolders } from '../store/folders.js';

export interface ServeOptions extends CredentialOptions, Partial<NatsAccess> {
  data?: string;
  listen: string;
  device: DeviceChoice;
  prefer?: Device['kind'];
  diskBudget?: number;
  dashboard?: string | false;
  dashboardHost?: string[];
  health?: string;
  signal: AbortSignal;
  log: Log;
  onWorker(news: WorkerNews): void;
}

function announce({ address, log }: Coordinator, { client, worker, certificate }: Credentials): void {
  const join = joinString(address!.replace(/^(0\.0\.0\.0|\[::\])(?=:)/, hostname()), certificate.pin);
  log(`Listening on ${address}, with the join string ${join}`, { event: 'listening', address, join });
  log(`Workers need the token in ${worker.source}, and clients the one in ${client.source}`);
}

export async function runCoordinator(options: ServeOptions): Promise<void> {
  const { out, data, listen, prefer, diskBudget, health, signal, log } = options;
  if (data !== undefined && !existsSync(data)) throw new InputError(`the data folder ${data} does not exist`);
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
    coordinator.fleet.on('worker', options.onWorker);
    coordinator.supervisor.on('state', ({ id, folder, state, error }) =>
      log(`${folder} is ${state}${error ? `: ${error}` : ''}`, { id, folder, state }),
    );
    // Before any wait: a client that is back already would be told that its job has stopped.
    resumeInterrupted(coordinator);
    if (options.dashboard !== false) {
      dashboard = await serveDashboard({
        ...shownBy(coordinator),
        confined: { data: data && resolve(data) },
        address: options.dashboard,
        hosts: options.dashboardHost,
        token: credentials!.client.token,
        workerToken: credentials!.worker.token,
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
