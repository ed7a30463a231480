import test from 'ava';
import fc from 'fast-check';
import { admit } from '../../dist/coordinator/scheduler/admit.js';
import { paceKey, packingDepth } from '../../dist/coordinator/scheduler/packing.js';
import { place } from '../../dist/coordinator/scheduler/place.js';

const work = (name, more) => ({
  name,
  owner: 'ann',
  kind: 'lease',
  device: 'cuda',
  model: 'm',
  program: 'p',
  features: 'f',
  stage: name,
  attempts: [],
  failedOn: new Set(),
  ...more,
});
const slot = (running, programs = [], stage) => ({
  programs: new Set(programs),
  stage,
  attempt: running && { work: running },
});
const worker = (name, more) => ({
  name,
  device: 'cuda',
  hardware: 'H100',
  slots: [slot()],
  features: new Set(),
  failures: 0,
  draining: false,
  ...more,
});
const decide = (workers, all, paces = []) =>
  place({ now: 100, workers, work: all, paces: new Map([[paceKey('H100', 'm'), paces]]) });
const pairs = (placements) =>
  placements.map((one) => `${one.work.name}@${one.worker.name}${one.rehearsal ? ' rehearsal' : ''}`);
const going = { attempts: [{ overdueAt: 200, cold: false }] };

test('work goes to the worker that holds the most of it, and the reason says what', (t) => {
  const workers = [
    worker('failing', { slots: [slot(undefined, ['p'], 'a')], failures: 1 }),
    worker('bare'),
    worker('features', { features: new Set('f') }),
    worker('program', { slots: [slot(undefined, ['p'])] }),
    worker('weights', { slots: [slot(undefined, ['p'], 'a')] }),
  ];
  const placements = decide(
    workers,
    [...'abcde'].map((name) => work(name)),
  );
  t.deepEqual(pairs(placements), ['a@weights', 'b@program', 'c@features', 'd@bare', 'e@failing']);
  t.deepEqual(
    placements.slice(0, 4).map(({ reason }) => reason),
    ["it holds the stage's weights", 'it holds the program', 'it holds the features', 'it is free'],
  );
});

test('a device takes one trial more than is known to pay, and stops where the gain does', (t) => {
  const cases = [[], [1], [1, 1.1], [1, 1.95], [1, 1.1, 1.6], [1, Infinity], [1, 1, 1, 1]];
  t.deepEqual(cases.map(packingDepth), [1, 2, 3, 1, 2, 1, 5]);
  const gpu = () => worker('gpu', { slots: [slot(), slot(), slot(), slot()] });
  const four = [...'abcd'].map((name) => work(name));
  t.deepEqual(
    [[], [1, 1.1, 1.6], [1, 1, 1]].map((paces) => decide([gpu()], four, paces).length),
    [1, 2, 4],
  );
  t.deepEqual(pairs(decide([gpu(), worker('free')], four.slice(0, 2), [1, 1])), ['a@gpu', 'b@free']);
});

test('shards spread over idle devices, and are not kept waiting by packing', (t) => {
  const shards = [...'abc'].map((name) => work(name, { kind: 'shard', stage: 's' }));
  const gpus = ['x', 'y'].map((name) => worker(name, { slots: [slot(), slot()] }));
  t.deepEqual(pairs(decide(gpus, shards, [1, 1])), ['a@x', 'b@y']);
  const shared = worker('gpu', { slots: [slot(work('running', going)), slot()] });
  t.deepEqual(pairs(decide([shared], [work('trial')], [1, 1])), ['trial@gpu']);
  t.deepEqual(decide([shared], [shards[0], work('trial')], [1, 1]), []);
});

test("a straggler's shard is duplicated after new work, and a compiling worker is overtaken only by a warm one", (t) => {
  const late = work('late', { kind: 'shard', attempts: [{ overdueAt: 50, cold: true }] });
  t.deepEqual(pairs(decide([worker('x')], [late, work('new')])), ['new@x']);
  t.like(decide([worker('x')], [late]), [{ reason: 'the first attempt is late' }]);
  const compiling = work('a', { attempts: [{ overdueAt: 200, cold: true }] });
  t.deepEqual(decide([worker('cold')], [compiling]), []);
  t.deepEqual(pairs(decide([worker('warm', { slots: [slot(undefined, ['p'])] })], [compiling])), ['a@warm']);
});

test('two spares are kept warm', (t) => {
  const running = work('a', going);
  const busy = worker('busy', { slots: [slot(running, ['p'])] });
  const spares = [...'xyz'].map((name) => worker(name));
  t.deepEqual(pairs(decide([busy, ...spares], [running])), ['a@x rehearsal', 'a@y rehearsal']);
  t.deepEqual(pairs(decide([busy, worker('warm', { slots: [slot(undefined, ['p'])] }), ...spares], [running])), [
    'a@x rehearsal',
  ]);
});

test('the owner with the fewest slots goes first, however new its work', (t) => {
  const busy = worker('busy', { slots: [slot(work('running', going))] });
  const waiting = [work('a'), work('b'), work('c', { owner: 'bob' }), work('d', { owner: 'bob' })];
  t.deepEqual(pairs(decide([busy, worker('x'), worker('y')], waiting)), ['c@x', 'a@y']);
});

test('in any state, no slot is given twice, no unfit worker is used, and no device idles beside waiting work', (t) => {
  const [device, kind] = [fc.constantFrom('cpu', 'cuda'), fc.constantFrom('lease', 'shard', 'prediction')];
  const workers = fc.array(
    fc.record({ device, draining: fc.boolean(), busy: fc.array(fc.boolean(), { minLength: 1, maxLength: 3 }) }),
  );
  const all = fc.array(
    fc.record({
      device,
      kind,
      owner: fc.constantFrom('ann', 'bob'),
      attempts: fc.array(fc.record({ overdueAt: fc.nat(200), cold: fc.boolean() }), { maxLength: 2 }),
    }),
  );
  const property = fc.property(
    workers,
    all,
    fc.array(fc.integer({ min: 1, max: 3 }), { maxLength: 3 }),
    (machines, pieces, paces) => {
      const pool = machines.map(({ busy, ...more }, index) =>
        worker(index, { ...more, slots: busy.map((is) => slot(is ? work('running') : undefined)) }),
      );
      const queue = pieces.map((more, index) => work(index, more));
      const before = structuredClone([pool, queue]);
      const placements = decide(pool, queue, paces);
      t.deepEqual([pool, queue], before);
      t.is(new Set(placements.map((one) => `${one.worker.name}.${one.slot}`)).size, placements.length);
      t.true(
        placements.every(
          (one) => !one.worker.draining && one.worker.device === one.work.device && !one.worker.slots[one.slot].attempt,
        ),
      );
      const idle = pool.filter(
        (one) =>
          !one.draining &&
          one.slots.every(({ attempt }) => !attempt) &&
          !placements.some((other) => other.worker === one),
      );
      const waiting = queue.filter(
        (one) => one.attempts.length === 0 && !placements.some((other) => other.work === one),
      );
      t.false(waiting.some((one) => idle.some((other) => other.device === one.device)));
    },
  );
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test('free places are shared evenly, and a newcomer to a full pool gets its share at once', (t) => {
  const sweep = (training, ready) => ({ training, started: training, ready: Array(ready).fill({ shards: 1 }) });
  const counts = (places, ...claimants) => {
    const admissions = admit(places, claimants);
    return claimants.map((_, index) => admissions.filter(({ claimant }) => claimant === index).length);
  };
  t.deepEqual(counts(8, sweep(0, 99), sweep(0, 99)), [4, 4]);
  t.deepEqual(counts(8, sweep(0, 99), sweep(0, 1)), [7, 1]);
  t.deepEqual(counts(8, sweep(8, 99), sweep(0, 99)), [0, 4]);
  t.deepEqual(counts(8, sweep(6, 0), sweep(0, 99), sweep(0, 0)), [0, 4, 0]);
  t.deepEqual(counts(0, sweep(0, 99)), [0]);
  t.regex(admit(8, [sweep(8, 0), sweep(0, 1)])[0].reason, /less than its share/);
});
