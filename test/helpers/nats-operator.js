// What NATS's `nsc` would make: an operator, an account with JetStream, and a user's credentials file.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { nkeys } from 'nats';
import { scratch } from './scratch.js';

const encode = (value) => Buffer.from(value).toString('base64url');

function jwt(issuer, subject, nats) {
  const claims = { iss: issuer.getPublicKey(), sub: subject.getPublicKey(), iat: 1, nats: { version: 2, ...nats } };
  const signed = [{ typ: 'JWT', alg: 'ed25519-nkey' }, claims].map((part) => encode(JSON.stringify(part))).join('.');
  return `${signed}.${encode(issuer.sign(Buffer.from(signed)))}`;
}

const unlimited = (...names) => Object.fromEntries(['subs', 'data', 'payload', ...names].map((name) => [name, -1]));
const block = (name, text) => `-----BEGIN ${name}-----\n${text}\n------END ${name}------\n`;

/** The paths of the server's configuration and of the credentials file. */
export function natsOperator() {
  const [operator, user] = [nkeys.createOperator(), nkeys.createUser()];
  const [system, account] = [nkeys.createAccount(), nkeys.createAccount()];
  const limits = { ...unlimited('conn', 'mem_storage', 'disk_storage', 'streams', 'consumer'), wildcards: true };
  const settings = {
    operator: jwt(operator, operator, { type: 'operator' }),
    system_account: system.getPublicKey(),
    resolver: 'MEMORY',
    resolver_preload: {
      [system.getPublicKey()]: jwt(operator, system, { type: 'account', limits: unlimited('conn') }),
      [account.getPublicKey()]: jwt(operator, account, { type: 'account', limits }),
    },
  };
  const [config, creds] = ['nats.conf', 'user.creds'].map((name) => join(scratch(), name));
  writeFileSync(config, JSON.stringify(settings, null, 1));
  const userJwt = jwt(account, user, { type: 'user', ...unlimited() });
  writeFileSync(creds, block('NATS USER JWT', userJwt) + block('USER NKEY SEED', Buffer.from(user.getSeed())));
  return { config, creds };
}
