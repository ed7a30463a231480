// A coordinator, workers, a client and NATS as separate processes.
import { existsSync, readdirSync, readFileSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { findNatsServer } from '../../dist/shared/native/nats-server.js';
import { assertRefuses, freePort, json, resultOf, set, start, startProcess, TINY, tinyData } from '../helpers/cli.js';
import { scratch } from '../helpers/files.js';

const dataRoot = scratch();
const data = tinyData(join(dataRoot, 'tiny'));

async function startCoordinator(out, port, ...more) {
  const coordinator = start([
    'coordinator',
    '--data',
    dataRoot,
    '--out',
    out,
    '--listen',
    `127.0.0.1:${port}`,
    ...more,
  ]);
  const [, address] = await coordinator.prints(/Listening on (\S+),/);
  return { ...coordinator, address, access: ['--coordinator', address, '--token-file', join(out, 'token')] };
}

async function startNats(port, folder) {
  const server = startProcess(findNatsServer(), [
    '-js',
    '-sd',
    folder,
    '-a',
    '127.0.0.1',
    '-p',
    port,
    '--user',
    'ann',
    '--pass',
    's3cret',
  ]);
  await server.prints(/Server is ready/);
  return server;
}

const numbers = (events) => events.map(({ number }) => number);
const oneTo = (count) => Array.from({ length: count }, (_, index) => index + 1);

test.serial('a fleet outlasts its coordinator and NATS, and gives the weights of a local run', async (t) => {
  const local = await json(['train', TINY, '--data', data, '--out', scratch(), '--shards', 3, '--threads', 1]);
  const [out, natsFolder, workerCache, port, natsPort] = [
    scratch(),
    scratch(),
    scratch(),
    await freePort(),
    await freePort(),
  ];
  const natsOption = ['--nats', `nats://ann:s3cret@127.0.0.1:${natsPort}`];
  let nats = await startNats(natsPort, natsFolder);
  let coordinator = await startCoordinator(out, port, ...natsOption);
  const workers = [workerCache, scratch()].map((cache) =>
    start(['worker', ...coordinator.access, '--threads', 1], { SEDFLEET_FEATURE_CACHE: cache }),
  );
  const client = start([
    'train',
    TINY,
    '--data',
    'tiny',
    '--out',
    'runs/a',
    '--shards',
    3,
    ...coordinator.access,
    '--json',
  ]);
  const [, run] = await client.prints(/Run (\w+) is on/);
  const watcher = start(['watch', ...natsOption, '--run', run, '--json']);
  await watcher.prints(/"type":"epoch"/);

  await nats.kill();
  t.notRegex((await coordinator.kill()).stderr, /s3cret/);
  t.false(existsSync(join(out, 'runs/a/model.safetensors')), 'the kill came before the end');
  coordinator = await startCoordinator(out, port, ...natsOption);
  const result = await resultOf(client);
  t.is(result.weightsSha256, local.weightsSha256);
  t.is(result.model, join(out, 'runs/a/model.safetensors'));
  t.true(readdirSync(workerCache).length > 0, 'the worker fetched its features');

  nats = await startNats(natsPort, natsFolder);
  const events = await resultOf(watcher);
  t.deepEqual(numbers(events), oneTo(events.length));
  t.deepEqual([...new Set(events.map(({ type }) => type))].sort(), [
    'checkpoint',
    'epoch',
    'metric',
    'run',
    'step',
    'worker',
  ]);
  t.deepEqual([...new Set(events.filter(({ type }) => type === 'step').map(({ step }) => step))], oneTo(36));
  t.deepEqual(events.at(-1).result, result);
  t.deepEqual(await json(['watch', join(out, 'runs/a')]), events);

  for (const process of [...workers, coordinator]) t.is((await process.kill('SIGTERM')).code, 0);
  await nats.kill();
});

test.serial('a coordinator wants its token, and keeps requests within its folders', async (t) => {
  const out = scratch();
  const coordinator = await startCoordinator(out, 0);
  t.is(statSync(join(out, 'token')).mode & 0o777, 0o600);
  const submit = (from, to, ...access) => ['train', TINY, '--data', from, '--out', to, ...access];
  const stranger = ['--coordinator', coordinator.address];
  const env = { SEDFLEET_TOKEN: 'a-wrong-token' };
  await assertRefuses(t, ['worker', ...stranger], /--token-file or SEDFLEET_TOKEN/);
  await assertRefuses(t, ['worker', ...stranger], /token is wrong/, { env });
  await assertRefuses(t, submit('tiny', 'a', ...stranger), /token is wrong/, { env });

  symlinkSync(scratch(), join(out, 'link'));
  await assertRefuses(t, submit('..', 'a', ...coordinator.access), /--data \.\. is outside/);
  for (const escape of ['../a', scratch(), 'link/a']) {
    await assertRefuses(t, submit('tiny', escape, ...coordinator.access), /--out .* is outside/);
  }
  await assertRefuses(t, submit('absent', 'a', ...coordinator.access), /absent does not exist/);
  await assertRefuses(t, ['coordinator', '--data', dataRoot, '--out', out], /another sedfleet is using it/);
  await coordinator.kill();
});

test.serial("watch follows a local run through that run's own NATS server", async (t) => {
  const out = scratch();
  const run = start(['train', TINY, '--data', data, '--out', out, ...set('epochs=10000')]);
  await run.prints(/Training for/);
  t.is(statSync(join(out, 'nats.url')).mode & 0o777, 0o600);
  const direct = start(['watch', '--nats', readFileSync(join(out, 'nats.url'), 'utf8').trim(), '--lines']);
  const [watcher, shown] = [start(['watch', out, '--json']), start(['watch', out])];
  await Promise.all([direct.prints(/"epoch":2/), watcher.prints(/"epoch":2/), shown.prints(/Epoch 2 /)]);
  await Promise.all([direct.kill(), run.kill('SIGTERM')]);
  const events = await resultOf(watcher);
  t.deepEqual(numbers(events), oneTo(events.length));
  t.like(events.at(-1), { version: 1, type: 'run', state: 'stopped' });
  t.regex((await shown.ended).stdout, /clips\/s .* left[^]*Stopped\n$/);
  t.false(existsSync(join(out, 'nats.url')));
});
