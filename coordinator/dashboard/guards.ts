// Who may read the dashboard, and what its page may do.
import { createHmac } from 'node:crypto';
import type { MiddlewareHandler } from 'hono';
import { secureHeaders } from 'hono/secure-headers';
import { sha256 } from '../../shared/util/hash.js';
import { hostnameOf, isLoopback } from './serve.js';

/** Another site's page can reach this port under that site's name, by DNS rebinding. */
export const onlyHosts =
  (hosts: string[]): MiddlewareHandler =>
  async (context, next) => {
    const host = hostnameOf(context.req.header('host') ?? '') ?? '';
    if (isLoopback(host) || hosts.includes(host)) return next();
    return context.text(
      "This is not one of the dashboard's names. The coordinator's --dashboard-host adds one.\n",
      403,
    );
  };

/** What a browser keeps in place of the token. It opens the dashboard, which only reads, and nothing else. */
export const viewingKey = (token: string): string => createHmac('sha256', token).update('dashboard').digest('hex');

export interface Tokens {
  token: string;
  /** It was made for this dashboard, and is not a coordinator's. */
  isOwn: boolean;
  /** Known only so that whoever gives it can be told. */
  workerToken?: string;
}

const REFUSALS = {
  own: "That is not this dashboard's token. Each command makes a new one, so open the whole link that it printed.",
  workers: "That is the workers' token, not the clients' token.",
  other: "That is not the clients' token of this coordinator.",
};

/** In a header, as a browser would send a cookie to every port of the host. */
export function onlyWith({ token, workerToken, isOwn }: Tokens): MiddlewareHandler {
  // Looked up by their hashes, so that the time taken says nothing about the token.
  const hashOf = (secret: string): string => sha256(`Bearer ${secret}`);
  const accepted = new Set([token, viewingKey(token)].map(hashOf));
  const workers = workerToken && hashOf(workerToken);
  return async (context, next) => {
    const given = sha256(context.req.header('authorization') ?? '');
    if (accepted.has(given)) return next();
    return context.json({ error: REFUSALS[isOwn ? 'own' : given === workers ? 'workers' : 'other'] }, 401);
  };
}

/** `inlineScript` is the hash of the one that the page has. */
export const pagePolicy = (inlineScript: string): MiddlewareHandler =>
  secureHeaders({
    // It would bind every other port of the host to TLS too.
    strictTransportSecurity: false,
    contentSecurityPolicy: {
      defaultSrc: ["'none'"],
      scriptSrc: ["'self'", `'${inlineScript}'`],
      styleSrc: ["'self'"],
      connectSrc: ["'self'"],
      imgSrc: ["'self'", 'data:'],
      baseUri: ["'none'"],
      formAction: ["'none'"],
      frameAncestors: ["'none'"],
      requireTrustedTypesFor: ["'script'"],
    },
  });
