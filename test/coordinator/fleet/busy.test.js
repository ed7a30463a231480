import test from 'ava';
import fc from 'fast-check';
import { BusyTimes, MOST_DEPARTED, PERIODS, SPAN_SECONDS } from '../../../dist/coordinator/fleet/busy.js';

const workerCalled = (name) => ({ info: { name, hardware: 'a CPU' } });

test('each period has the seconds that a count of every second gives', (t) => {
  const seconds = fc.oneof(fc.nat(20), fc.nat(4000), fc.nat(100_000));
  const stretches = fc.array(fc.tuple(fc.constantFrom('idle', 'busy', 'left'), seconds), { maxLength: 12 });
  const agrees = (start, changes, span) => {
    const times = new BusyTimes();
    const states = Array(start).fill('left');
    let worker;
    for (const [state, length] of [...changes, ['idle', 0]]) {
      const now = 1000 * states.length;
      if (state === 'left') worker &&= void times.leave(worker, now);
      else {
        if (!worker) times.join((worker = workerCalled('a')), now);
        times.mark(worker, state === 'busy', now);
      }
      for (let second = 0; second < length; second++) states.push(state);
    }
    const period = span / PERIODS;
    const first = Math.floor(states.length / period) - PERIODS + 1;
    const count = (...wanted) =>
      Array.from({ length: PERIODS }, (_, index) => {
        const [from, to] = [0, 1].map((end) => Math.max(0, (first + index + end) * period));
        return states.slice(from, to).filter((state) => wanted.includes(state)).length;
      });
    t.deepEqual(times.report(span, 1000 * states.length), {
      periodSeconds: period,
      lastSeconds: states.length % period,
      devices: [{ name: 'a', hardware: 'a CPU', left: false, present: count('idle', 'busy'), busy: count('busy') }],
    });
  };
  fc.assert(fc.property(fc.nat(1000), stretches, fc.constantFrom(...SPAN_SECONDS), agrees), { seed: 1 });
});

test('workers of one name have a row each, and only the latest to leave are kept, until they leave the span', (t) => {
  const times = new BusyTimes();
  const workers = Array.from({ length: MOST_DEPARTED + 10 }, () => workerCalled('same'));
  for (const worker of workers) times.join(worker, 0);
  t.is(times.report(300, 1000).devices.length, workers.length);
  for (const worker of workers) times.leave(worker, 2000);
  t.is(times.report(300, 3000).devices.length, MOST_DEPARTED);
  t.is(times.report(300, 400_000).devices.length, 0);
  t.is(times.report(3600, 400_000).devices.length, MOST_DEPARTED);
});
