// A real gRPC server, with scripted workers that misbehave.
import { once } from 'node:events';
import { join as joinPath } from 'node:path';
import { status } from '@grpc/grpc-js';
import test from 'ava';
import { checkedVectors, request } from '../../../dist/coordinator/fleet/task.js';
import { chunksOf, listBlobs } from '../../../dist/shared/rpc/blobs.js';
import { programName } from '../../../dist/shared/training/plan.js';
import { Fleet } from '../../../dist/coordinator/fleet/fleet.js';
import { fleetHandlers } from '../../../dist/coordinator/server/fleet-service.js';
import { createServer, listenPrivately } from '../../../dist/coordinator/server/server.js';
import { bytesOf } from '../../../dist/shared/util/vectors.js';
import { release } from '../../../dist/shared/util/release.js';
import { authorised, dial, unary } from '../../../dist/shared/rpc/client.js';
import { services } from '../../../dist/shared/rpc/contract.js';
import { until } from '../../helpers/cli.js';
import { scratch } from '../../helpers/files.js';

const token = 'the-right-token';
const weights = Float32Array.of(1, 2, 3);
const spec = { device: 'cpu', threads: 1, program: 'model', recipe: { shards: 2 } };
const ref = { spec, owner: 'run', stage: 'main', features: 'features' };

const programs = [programName('shard', spec)];

async function setUp(t) {
  const [fleet, server] = [new Fleet(), createServer({ client: [], worker: [token] })];
  server.addService(services.Fleet.service, fleetHandlers(fleet));
  const endpoint = { address: await listenPrivately(server, joinPath(scratch(), 'socket')), token };
  const client = await dial(services.Fleet, endpoint);
  t.teardown(() => [client.close(), fleet.close(), server.forceShutdown()]);
  const send = (...parts) =>
    unary((done) => {
      const call = client.sendReport(authorised(endpoint), done);
      for (const part of parts) call.write(part);
      call.end();
    });
  const report = ({ task, programs, blobs = {}, ...end }) =>
    send(
      { report: { task, programs, end, blobs: listBlobs(blobs) } },
      ...[...chunksOf(blobs)].map((data) => ({ data })),
    );

  async function join(name, hello = {}) {
    const usual = { name, release: release(), device: 'cpu', threads: 1, lanes: 1 };
    const stream = client.join({ ...usual, ...hello }, authorised(endpoint));
    const orders = stream[Symbol.asyncIterator]();
    async function order() {
      const { value } = await orders.next();
      return value.data ? order() : value;
    }
    stream.on('error', () => {});
    await once(stream, 'metadata');
    return { order, next: async () => (await order()).task, leave: () => stream.cancel() };
  }

  function run({ expectedSeconds = 60, vectors = { student: weights }, of = ref, derivable } = {}) {
    const task = request(
      {
        label: 'step 7',
        kind: 'shard',
        ref: of,
        expectedSeconds,
        message: { shard: { step: 7 } },
        inputs: vectors,
        derivable,
      },
      (_, blobs) => [...checkedVectors(blobs, { contribution: 2 }, 7).contribution],
    );
    return fleet.run(task, new AbortController().signal);
  }

  const reply = (task, ...values) =>
    report({ task: task.id, programs, blobs: { contribution: bytesOf(Float32Array.from(values)) } });

  /** Joins a worker that has done a shard, and so holds the program. */
  async function joinWarm(name) {
    const worker = await join(name);
    const done = run();
    await reply(await worker.next(), 0, 0);
    await done;
    return worker;
  }
  return { fleet, client, endpoint, join, joinWarm, run, reply, report, send };
}

test("a lost worker's shard goes to another, and its late reply is ignored", async (t) => {
  const { join, run, reply } = await setUp(t);
  const [first, second] = [await join('first'), await join('second')];
  const result = run();
  const lost = await first.next();
  first.leave();
  const again = await second.next();
  await reply(lost, 6, 6);
  await reply(again, 4, 5);
  t.deepEqual(await result, [4, 5]);
});

test('a repeated reply does not answer the next shard', async (t) => {
  const { join, run, reply } = await setUp(t);
  const worker = await join('only');
  const results = Promise.all([run(), run()]);
  const task = await worker.next();
  await reply(task, 1, 1);
  const next = await worker.next();
  await reply(task, 1, 1);
  await reply(next, 2, 2);
  t.deepEqual(await results, [
    [1, 1],
    [2, 2],
  ]);
});

test('a reply of the wrong size or with a NaN is not used, and another worker is asked', async (t) => {
  const { join, run, reply } = await setUp(t);
  const workers = [await join('short'), await join('faulty'), await join('sound')];
  const result = run();
  for (const [index, values] of [[1], [1, NaN], [4, 5]].entries()) await reply(await workers[index].next(), ...values);
  t.deepEqual(await result, [4, 5]);
});

test('a failure that repeats ends the task with its cause', async (t) => {
  const { joinWarm, run, reply, report } = await setUp(t);
  const worker = await joinWarm('only');
  const diverged = t.throwsAsync(run(), { message: /step 7 .* not finite/ });
  for (const value of [Infinity, NaN]) await reply(await worker.next(), 1, value);
  await diverged;
  const failed = t.throwsAsync(run(), { message: 'step 7 failed 3 times, last on only: out of memory' });
  for (let tries = 0; tries < 3; tries++) await report({ task: (await worker.next()).id, failure: 'out of memory' });
  await failed;
});

test("a task that kills its worker lets another job's go first, and fails with the likely cause", async (t) => {
  const { fleet, join, run, reply } = await setUp(t);
  const message = /step 7 lost its worker 20 times in a row, last only; it probably needs more memory/;
  const failed = t.throwsAsync(run({ vectors: { huge: weights } }), { message });
  const [{ backOff }] = fleet.queue;
  const other = run({ of: { ...ref, owner: 'other', stage: 'other' } });
  const order = [];
  for (let kills = 1; kills <= 20; kills++) {
    const worker = await join('only');
    if (kills > 4) {
      t.true(backOff.until > performance.now());
      backOff.until = 0;
    }
    for (let task; (task = await worker.next()).blobs[0].name !== 'huge'; await reply(task, 4, 5)) order.push(kills);
    worker.leave();
    await once(fleet, 'worker');
  }
  await failed;
  t.deepEqual([await other, order], [[4, 5], [4]]);
});

test('a late shard is given to an idle worker too, the first reply counts, and the other is called off', async (t) => {
  const { fleet, join, joinWarm, run, reply } = await setUp(t);
  const slow = await joinWarm('slow');
  const result = run({ expectedSeconds: 0 });
  const late = await slow.next();
  const quick = await join('quick');
  await reply(await quick.next(), 6, 6);
  const second = await quick.next();
  t.like(fleet.workers[1].attempts[0], { id: second.id, reason: 'the first attempt is late' });
  await reply(second, 4, 5);
  t.like(await slow.order(), { abandon: late.id });
  await reply(late, 6, 6);
  t.deepEqual(await result, [4, 5], "neither the spare's warmup nor the late reply was used");
});

test('a full disk on a worker is no fault of the task, which goes to another as soon as there is one', async (t) => {
  const { joinWarm, join, run, reply, report } = await setUp(t);
  const cramped = await joinWarm('cramped');
  const refuse = (task) => report({ task: task.id, programs, failure: 'ENOSPC', transient: true });
  const result = run();
  for (let tries = 0; tries < 3; tries++) await refuse(await cramped.next());
  const last = await cramped.next();
  const roomy = await join('roomy');
  await reply(await roomy.next(), 6, 6);
  await refuse(last);
  await reply(await roomy.next(), 4, 5);
  t.deepEqual(await result, [4, 5]);
});

test('a vector is sent to a worker once, and again after that worker fails', async (t) => {
  const { join, run, reply, report } = await setUp(t);
  const worker = await join('only');
  const sent = [];
  const results = Promise.all(
    [1, 2].map((value) => run({ vectors: { student: Float32Array.of(value), pretrained: weights } })),
  );
  for (const fails of [false, true, false]) {
    const task = await worker.next();
    sent.push(
      task.blobs
        .map(({ name }) => name)
        .sort()
        .join(),
    );
    await (fails ? report({ task: task.id, failure: 'crashed' }) : reply(task, 0, 0));
  }
  await results;
  t.deepEqual(sent, ['pretrained,student', 'student', 'pretrained,student']);
});

test('a worker of another kind of device gets none of the tasks', async (t) => {
  const { join, run, reply } = await setUp(t);
  await join('gpu', { device: 'cuda' });
  const result = run();
  await reply(await (await join('cpu')).next(), 4, 5);
  t.deepEqual(await result, [4, 5]);
});

test('another release is turned away, every call needs the token, and a hash is no path', async (t) => {
  const { client, endpoint, join } = await setUp(t);
  await t.throwsAsync(join('old', { release: '0.0.1' }), { code: status.FAILED_PRECONDITION, message: /runs 0\.0\.1/ });
  await t.throwsAsync(join('greedy', { lanes: 17 }), { code: status.INVALID_ARGUMENT });
  const fetched = (...call) => client.fetchFeatures(...call).toArray();
  await t.throwsAsync(fetched({}), { code: status.UNAUTHENTICATED });
  await t.throwsAsync(
    unary((done) => client.sendReport(done).end()),
    { code: status.UNAUTHENTICATED },
  );
  const escaping = fetched({ hash: '../catalogue-1.db' }, authorised(endpoint));
  await t.throwsAsync(escaping, { code: status.NOT_FOUND, message: /SHA-256/ });
});

test('a report that is cut short, too long or too large is refused, and its task still waits for a whole one', async (t) => {
  const { join, run, reply, send } = await setUp(t);
  const worker = await join('only');
  const result = run();
  const task = await worker.next();
  const listing = (size) => ({ report: { task: task.id, end: {}, blobs: [{ name: 'contribution', size }] } });
  const refusals = [
    [/cut short/, listing(8), { data: Buffer.alloc(4) }],
    [/longer than/, listing(8), { data: Buffer.alloc(12) }],
    [/4 GiB/, listing(2 ** 40)],
    [/comes first/, { data: Buffer.alloc(8) }],
  ];
  for (const [message, ...parts] of refusals) await t.throwsAsync(send(...parts), { message });
  await reply(task, 4, 5);
  t.deepEqual(await result, [4, 5]);
});

test('a mean teacher is derived by a lane that holds the step before, and sent to any other', async (t) => {
  const { join, run, reply } = await setUp(t);
  const worker = await join('worker');
  const steps = [1, 2, 3, 4].map((step) => ({ student: Float32Array.of(step), teacher: Float32Array.of(-step) }));
  const derivations = [{ name: 'teacher', toward: 'student', lags: true, share: 0.5, corrections: new Uint8Array() }];
  const sent = [];
  for (const step of [0, 1, 1, 3]) {
    const done = run({
      vectors: steps[step],
      derivable: step > 0 ? { from: steps[step - 1], derivations } : undefined,
    });
    const task = await worker.next();
    sent.push([task.blobs, task.derivations].map((all) => all.map(({ name }) => name).join()));
    await reply(task, 0, 0);
    await done;
  }
  t.deepEqual(sent, [
    ['student,teacher', ''],
    ['student', 'teacher'],
    ['', ''],
    ['student,teacher', ''],
  ]);
});

/** The worker has begun to send one shard's result, and has been given a second shard. */
async function whileSending(t) {
  const parts = await setUp(t);
  const worker = await parts.joinWarm('worker');
  const results = [parts.run(), parts.run()];
  const first = await worker.next();
  let call;
  const sent = unary((done) => (call = parts.client.sendReport(authorised(parts.endpoint), done)));
  call.write({ report: { task: first.id, programs, end: {}, blobs: [{ name: 'contribution', size: 8 }] } });
  const finish = (...values) => (call.end({ data: bytesOf(Float32Array.from(values)) }), sent);
  return { ...parts, worker, results, finish, second: await worker.next() };
}

test("a lane gets its next shard while the last one's result is on its way", async (t) => {
  const { results, finish, second, reply } = await whileSending(t);
  t.deepEqual(second.blobs, []);
  await reply(second, 3, 4);
  await finish(1, 2);
  t.deepEqual(await Promise.all(results), [
    [1, 2],
    [3, 4],
  ]);
});

test('a worker that is lost in the middle of a result loses that shard too', async (t) => {
  const { fleet, worker, results, finish, join, reply } = await whileSending(t);
  worker.leave();
  await once(fleet, 'worker');
  const other = await join('other');
  for (let shard = 0; shard < 2; shard++) await reply(await other.next(), 5, 6);
  await finish(1, 2);
  t.deepEqual(await Promise.all(results), [
    [5, 6],
    [5, 6],
  ]);
});

test('a lane whose result proves unsound is sent its weights again, though it had gone on', async (t) => {
  const { worker, results, finish, second, reply } = await whileSending(t);
  await finish(NaN, 0);
  await reply(second, 3, 4);
  const again = await worker.next();
  t.deepEqual(again.blobs, [{ name: 'student', size: 12 }]);
  await reply(again, 1, 2);
  t.deepEqual(await results[0], [1, 2]);
});

test('a lane is not given the shard whose result it is sending, however late that is', async (t) => {
  const { fleet, client, endpoint, joinWarm, run } = await setUp(t);
  const worker = await joinWarm('worker');
  const result = run();
  const { id } = await worker.next();
  const call = client.sendReport(authorised(endpoint), () => {});
  call.write({ report: { task: id, programs, end: {}, blobs: [{ name: 'contribution', size: 8 }] } });
  const [attempt] = await until(() => fleet.workers[0].sending.size > 0 && fleet.workers[0].attempts, 'the report');
  attempt.overdueAt = 0;
  fleet.review();
  t.is(attempt.task.attempts.length, 1);
  call.end({ data: bytesOf(Float32Array.of(1, 2)) });
  t.deepEqual(await result, [1, 2]);
});
