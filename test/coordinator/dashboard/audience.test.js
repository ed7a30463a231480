import { setImmediate as nextTurn } from 'node:timers/promises';
import test from 'ava';
import { Audience } from '../../../dist/coordinator/dashboard/audience.js';

const waits = (ending) => Promise.race([ending.then(() => false), nextTurn(true)]);

test('a command waits for no page that was never opened, or has been closed', async (t) => {
  t.false(await waits(new Audience().seeOff()));
  const audience = new Audience();
  audience.hear('closed');
  audience.forget('closed');
  t.false(await waits(audience.seeOff()));
});

test('it waits for an open page, but not for ever if that has fallen silent', async (t) => {
  const audience = new Audience();
  audience.hear('crashed');
  const ending = audience.seeOff();
  t.true(await waits(ending));
  await ending;
});
