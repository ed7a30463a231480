import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { generate } from 'selfsigned';
import { scratch } from './scratch.js';

const named = (value) => [{ name: 'commonName', value }];
const options = { keyType: 'ec', algorithm: 'sha256' };

/** The files of a new authority, and of a server's certificate that it has signed for this address. */
export async function issueCertificate(ip = '127.0.0.1') {
  const authority = await generate(named('authority'), {
    ...options,
    extensions: [
      { name: 'basicConstraints', cA: true },
      { name: 'keyUsage', keyCertSign: true },
    ],
  });
  const server = await generate(named('server'), {
    ...options,
    ca: { key: authority.private, cert: authority.cert },
    extensions: [{ name: 'subjectAltName', altNames: [{ type: 7, ip }] }],
  });
  const folder = scratch();
  const files = Object.entries({ ca: authority.cert, cert: server.cert, key: server.private }).map(([name, pem]) => {
    writeFileSync(join(folder, `${name}.pem`), pem);
    return [name, join(folder, `${name}.pem`)];
  });
  return Object.fromEntries(files);
}
