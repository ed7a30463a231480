import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import test from 'ava';
import { certificateIn, selfSignedPem } from '../../../dist/coordinator/server/credentials.js';
import { serveDashboard } from '../../../dist/coordinator/dashboard/serve.js';
import { assertRefuses } from '../../helpers/cli.js';
import { scratch } from '../../helpers/files.js';

const token = 'a-token-for-clients';

async function served(t, options) {
  const shown = { root: scratch(), name: '.', inUse: () => false, fleet: async () => null };
  const dashboard = await serveDashboard({ ...shown, token, address: '127.0.0.1:0', ...options });
  t.teardown(dashboard.close);
  return { ...dashboard, port: Number(new URL(dashboard.url).port) };
}

/** Sends the path and the headers as they are, which `fetch` would not. */
async function get({ port }, path, { secret = token, host, method, protocol = http } = {}) {
  const headers = { ...(secret && { Authorization: `Bearer ${secret}` }), ...(host && { Host: host }) };
  const request = protocol.request({ host: '127.0.0.1', port, path, method, headers, rejectUnauthorized: false });
  const [response] = await once(request.end(), 'response');
  const certificate = response.socket.getPeerX509Certificate?.().toString();
  return { status: response.statusCode, headers: response.headers, body: await text(response), certificate };
}

test('every page of data needs the token, or the key that it gives', async (t) => {
  const dashboard = await served(t);
  t.false(dashboard.link.includes(token));
  const paths = [
    'key',
    'pulse',
    'fleet',
    'jobs/ab/waiting',
    'jobs',
    'jobs/ab',
    'jobs/ab/curves',
    'jobs/ab/1',
    'jobs/ab/1/clips/test/0/audio',
  ];
  for (const path of paths) {
    for (const secret of [null, `${token}x`]) t.like(await get(dashboard, `/api/${path}`, { secret }), { status: 401 });
  }
  const { key } = JSON.parse((await get(dashboard, '/api/key')).body);
  t.like(await get(dashboard, '/api/jobs', { secret: key }), { status: 200, body: '{"jobs":[]}' });
  t.like(await get(dashboard, '/api/jobs', { method: 'POST' }), { status: 404 });
  t.like(await get(await served(t, { token: 'another-token' }), '/api/jobs', { secret: key }), { status: 401 });
});

test('only its own names pass, on any port', async (t) => {
  const dashboard = await served(t, { hosts: ['Fleet.Example'] });
  const statuses = (hosts) =>
    Promise.all(hosts.map(async (host) => (await get(dashboard, '/api/fleet', { host })).status));
  const good = ['localhost', 'LOCALHOST:9', '127.0.0.1:80', '127.3.2.1:7', '[::1]:8080', 'fleet.example:443'];
  const bad = ['other.example', 'localhost.other.example', '127.0.0.1.other.example', 'a.fleet.example', '192.0.2.1'];
  t.deepEqual(
    await statuses(good),
    good.map(() => 200),
  );
  t.deepEqual(
    await statuses(bad),
    bad.map(() => 403),
  );
  t.like(await get(dashboard, '/', { host: 'other.example' }), { status: 403 });
  await t.throwsAsync(served(t, { hosts: ['https://fleet.example/'] }), { message: /--dashboard-host/ });
});

test('the page may load nothing from elsewhere, and no path leads to another file', async (t) => {
  const dashboard = await served(t);
  const policy = (await get(dashboard, '/', { secret: null })).headers['content-security-policy'];
  t.regex(policy, /default-src 'none'/);
  t.notRegex(policy, /unsafe|\*|https?:/);
  t.like(await get(dashboard, '/assets/page/main.js'), { status: 200 });
  const paths = [
    '/assets/../package.json',
    '/assets/page/..%2Fapp.js',
    '/assets/page/tsconfig.json',
    '/api/jobs/..%2F..',
  ];
  const unknown = ['ab', 'ab/1', 'ab/curves?trials=x', 'ab/1/clips/test/0', 'ab/1/clips/classes'].map(
    (path) => `/api/jobs/${path}`,
  );
  for (const path of [...paths, ...unknown]) t.like(await get(dashboard, path), { status: 404 }, path);
});

test("off loopback it speaks only TLS, with the coordinator's certificate", async (t) => {
  const pem = await selfSignedPem();
  const dashboard = await served(t, { address: '0.0.0.0:0', certificate: certificateIn(pem, pem) });
  t.regex(dashboard.url, /^https:/);
  const { status, certificate } = await get(dashboard, '/api/fleet', {
    protocol: https,
    host: new URL(dashboard.url).host,
  });
  t.is(status, 200);
  t.true(pem.replace(/\s/g, '').startsWith(certificate.replace(/\s/g, '')));
  await t.throwsAsync(get(dashboard, '/', { secret: null }));
});

test('the default address gives way to a free port, and one that was asked for does not', async (t) => {
  const [first, second] = [await served(t, { address: undefined }), await served(t, { address: undefined })];
  t.not(first.port, second.port);
  await t.throwsAsync(served(t, { address: `127.0.0.1:${second.port}` }), { message: /cannot serve the dashboard/ });
});

test('a folder without jobs is refused', (t) => assertRefuses(t, ['dashboard', scratch()], /holds no run or sweep/));
