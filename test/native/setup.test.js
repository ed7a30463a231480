import { once } from 'node:events';
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import test from 'ava';
import { sha256 } from '../../dist/shared/hash.js';
import { fetchMicromamba } from '../../dist/shared/native/conda.js';
import { NativePart } from '../../dist/shared/native/part.js';
import { scratch } from '../helpers/files.js';

process.env.SEDFLEET_CACHE = scratch();

test('a part is installed once, however many ask at once', async (t) => {
  let installs = 0;
  const install = async (folder) => {
    installs++;
    mkdirSync(folder);
    await sleep(50);
  };
  await Promise.all([1, 2, 3].map(() => new NativePart('once', ['1.0'], install).ensure()));
  t.is(installs, 1);
  await new NativePart('once', ['2.0'], install).ensure();
  t.is(installs, 2, 'another version is another part');
});

test('an interrupted install is begun again from nothing', async (t) => {
  const part = (file, then) =>
    new NativePart('interrupted', [], async (folder) => {
      mkdirSync(folder);
      writeFileSync(join(folder, file), '');
      await then();
    });
  const broken = part('half', () => Promise.reject(new Error('no network')));
  await t.throwsAsync(broken.ensure(), { message: 'could not set up interrupted: no network' });
  t.false(broken.installed);
  await part('whole', () => {}).ensure();
  t.deepEqual(readdirSync(broken.path()).sort(), ['.ready', 'whole']);
});

test('micromamba is fetched, and refused if its checksum differs', async (t) => {
  const server = createServer(({ url }, response) =>
    response.end(url.endsWith('.sha256') ? `${sha256('program')}\n` : url.startsWith('/good/') ? 'program' : 'other'),
  ).listen(0, '127.0.0.1');
  t.teardown(() => server.close().closeAllConnections());
  await once(server, 'listening');
  const [base, good, bad] = [`http://127.0.0.1:${server.address().port}`, scratch(), scratch()];
  await fetchMicromamba(good, `${base}/good`);
  t.is(readFileSync(join(good, 'micromamba'), 'utf8'), 'program');
  t.is(statSync(join(good, 'micromamba')).mode & 0o100, 0o100);
  await t.throwsAsync(fetchMicromamba(bad, `${base}/bad`), { message: /checksum/ });
  t.false(existsSync(join(bad, 'micromamba')));
});
