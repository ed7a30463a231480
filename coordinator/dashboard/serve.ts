// Opens the dashboard's port. The rest is loaded when a browser first asks, so that it costs a run nothing until then.
import { once } from 'node:events';
import { createServer, type RequestListener, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { hostname } from 'node:os';
import { splitAddress } from '../../shared/util/text.js';
import { InputError, messageOf } from '../../shared/util/errors.js';
import { newToken } from '../../shared/rpc/token.js';
import type { Coordinator } from '../server/coordinator.js';
import type { Certificate } from '../server/credentials.js';
import { fleetHistory } from '../reports/fleet.js';
import type { App, Shown } from './app.js';
import { Audience } from './audience.js';

const DEFAULT_ADDRESS = '127.0.0.1:7072';
const MAX_CONNECTIONS = 1024;

export interface DashboardOptions extends Shown {
  address?: string;
  /** Names that browsers may use, besides those of loopback and of the address. */
  hosts?: string[];
  /** By default a new one, which is good for this dashboard alone. */
  token?: string;
  workerToken?: string;
  /** Needed off loopback. */
  certificate?: Certificate;
}

export interface Dashboard {
  url: string;
  /** Signs in whoever opens it, unless the token was given. */
  link: string;
  /** Tells the open pages that nothing more will change, and waits while they read the last state. */
  seeOff(): Promise<void>;
  close(): void;
}

export const shownBy = (coordinator: Coordinator): Shown => ({
  root: coordinator.store.root,
  name: '.',
  inUse: () => true,
  fleet: async (busySeconds) => fleetHistory(coordinator, busySeconds),
});

async function listen(server: Server, host: string, ports: number[]): Promise<number> {
  const [port, ...others] = ports;
  try {
    await once(server.listen(port, host), 'listening');
    return (server.address() as AddressInfo).port;
  } catch (error) {
    if (others.length > 0) return listen(server, host, others);
    throw new InputError(`cannot serve the dashboard on ${host}:${port}: ${messageOf(error)}`);
  }
}

function hostOption(name: string): string {
  const host = hostnameOf(name);
  if (!host) throw new InputError(`--dashboard-host ${name}: give a host's name or address, such as sedfleet.example`);
  return host;
}

export async function serveDashboard(options: DashboardOptions): Promise<Dashboard> {
  const { address = DEFAULT_ADDRESS, token = newToken(), workerToken, certificate } = options;
  const { host, port } = splitAddress(address);
  const bound = hostnameOf(address) ?? host;
  const named = bound === '0.0.0.0' || bound === '[::]' ? hostname().toLowerCase() : bound;
  const hosts = [named, ...(options.hosts ?? []).map(hostOption)];
  const [tokens, audience] = [{ token, workerToken, isOwn: !options.token }, new Audience()];
  let app: Promise<App> | undefined;
  const answer: RequestListener = async (request, response) => {
    app ??= import('./app.js').then(({ createApp }) => createApp(options, tokens, hosts, audience));
    await app.then(({ listener }) => listener(request, response)).catch(() => response.destroy());
  };
  const plain = isLoopback(bound);
  const server = plain
    ? createServer(answer)
    : (await import('node:https')).createServer({ cert: certificate!.cert, key: certificate!.key }, answer);
  server.maxConnections = MAX_CONNECTIONS;
  const url = `http${plain ? '' : 's'}://${named}:${await listen(server, host, options.address ? [port] : [port, 0])}/`;
  return {
    url,
    // A browser sends a fragment to nobody.
    link: options.token ? url : `${url}#token=${token}`,
    seeOff: () => audience.seeOff(),
    close() {
      server.close().closeAllConnections();
      app?.then(({ close }) => close()).catch(() => {});
    },
  };
}

/** The host of HOST or HOST:PORT, as a browser writes it. */
export const hostnameOf = (authority: string): string | undefined =>
  /^[\w.:[\]-]+$/.test(authority) ? URL.parse(`http://${authority}`)?.hostname : undefined;

export const isLoopback = (hostname: string): boolean => /^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname);
