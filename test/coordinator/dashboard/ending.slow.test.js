// Local commands, followed in Chromium to their ends.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { packagePath } from '../../../dist/shared/util/paths.js';
import { childrenOf, resultOf, set, start, startProcess, TINY, tinyData } from '../../helpers/cli.js';
import { scratch } from '../../helpers/files.js';
import { card, drawn, FIRST_COLOUR, follow, launchBrowser, openPage } from './browser.js';

const data = tinyData();
let browser;

test.before(async () => (browser = await launchBrowser()));
test.after.always(() => browser?.close());

/** The worker is held until the page is open, as these jobs are short. */
async function followed(t, args, prepare) {
  const command = start([...args, '--data', data, '--workers', 1, '--threads', 1, '--json']);
  t.teardown(() => command.kill());
  const [, link] = await command.prints(/Dashboard: (\S+)\n/);
  const [worker] = await command.waitFor(() => {
    const found = childrenOf(command.pid, /\0worker\0/);
    return found.length > 0 && found;
  }, 'its worker');
  process.kill(worker, 'SIGSTOP');
  try {
    const page = await openPage(browser, link);
    t.teardown(() => page.close());
    await page.locator('.top .running').waitFor();
    await prepare?.(page);
    return { command, page };
  } finally {
    process.kill(worker, 'SIGCONT');
  }
}

const finalNotice = (page) => page.getByRole('status').filter({ hasText: 'This is its final state' });

test.serial('a sweep ends on its best trial and its whole curves, and its command opens it again', async (t) => {
  const [file, out] = [join(scratch(), 'sweep.yaml'), join(scratch(), `it's "$HOME" & more`)];
  // The first trial diverges, so the best is the one that ends last.
  const space = { learningRate: { values: [1e30, 0.05] } };
  writeFileSync(file, JSON.stringify({ name: 'two', recipe: TINY, set: { epochs: 10 }, objective: 'f1', space }));
  const { command, page } = await followed(t, ['sweep', file, '--out', out]);
  const { best } = await resultOf(command);
  await finalNotice(page).waitFor();
  t.is(best.number, 2);
  t.is(await page.locator('.top .badge').innerText(), 'finished');
  t.is(await card(page, 'Best objective').locator('strong').innerText(), best.metrics.objective.toFixed(4));
  await card(page, 'Trials').getByText('2 of 2').first().waitFor();
  const curves = (one) => one.getByRole('figure', { name: 'Tuning PSDS2' }).locator('canvas');
  const picture = (one) => curves(one).evaluate((canvas) => canvas.toDataURL());

  await follow(page, 'Scores');
  t.is(await card(page, 'Test PSDS2').locator('strong').innerText(), best.metrics.testPsds2.toFixed(4));
  await follow(page, 'Clips');
  await page.getByText('needs the dashboard to be opened again').waitFor();
  await follow(page, 'Overview');
  await drawn(curves(page), FIRST_COLOUR);
  const whole = await picture(page);
  t.is(await page.getByRole('alert').count(), 0);
  t.deepEqual(page.faults, []);

  const sedfleet = `sedfleet() { exec "$0" "$CLI" "$@" --json; }`;
  const typed = await finalNotice(page).locator('code').innerText();
  const again = startProcess('sh', ['-c', `${sedfleet}; ${typed}`, process.execPath], {
    CLI: packagePath('dist/scripts/cli.js'),
  });
  t.teardown(() => again.kill('SIGINT'));
  const reopened = await openPage(browser, (await again.reports({ url: Boolean })).url);
  t.teardown(() => reopened.close());
  await drawn(curves(reopened), FIRST_COLOUR);
  t.true((await picture(reopened)) === whole, 'the curves are those of the finished sweep');
});

test.serial('a run that fails says why, in a hidden tab too', async (t) => {
  // Headless Chromium hides no tab, so this takes away what a hidden one lacks.
  const hide = (page) =>
    page.evaluate(() => {
      Object.defineProperty(document, 'hidden', { value: true });
      window.requestAnimationFrame = () => 0;
    });
  const { command, page } = await followed(t, ['train', TINY, ...set('learningRate=1e30'), '--out', scratch()], hide);
  const { code, stderr } = await command.ended;
  t.is(code, 1);
  await finalNotice(page).waitFor();
  t.is(await page.locator('.top .badge').innerText(), 'failed');
  t.deepEqual(await page.getByRole('alert').allInnerTexts(), [/^sedfleet: (.*)/m.exec(stderr)[1]]);
});

test.serial('Ctrl-C leaves a run stopped, and a command that is killed leaves its page stale', async (t) => {
  const endless = ['train', TINY, ...set('epochs=100000'), '--out', scratch()];
  const stopped = await followed(t, endless);
  await drawn(stopped.page.getByRole('figure', { name: 'Loss: strong' }).locator('canvas'), FIRST_COLOUR);
  await stopped.command.kill('SIGINT');
  await finalNotice(stopped.page).waitFor();
  t.is(await stopped.page.locator('.top .badge').innerText(), 'stopped');
  t.is(await stopped.page.getByRole('alert').count(), 0);
  t.deepEqual(stopped.page.faults, []);

  const killed = await followed(t, endless);
  await killed.command.kill();
  const notice = killed.page.getByRole('status').filter({ hasText: 'No answer since' });
  t.is(await notice.locator('code').innerText(), `sedfleet dashboard ${endless.at(-1)}`);

  const again = start(['dashboard', endless.at(-1), '--port', new URL(killed.page.url()).port, '--json']);
  t.teardown(() => again.kill('SIGINT'));
  const { url } = await again.reports({ url: Boolean });
  await killed.page.getByRole('alert').getByText('now has another token').waitFor();
  await killed.page.goto(url.slice(0, -1));
  await killed.page.getByRole('alert').getByText('open the whole link').waitFor();
  await killed.page.goto(url);
  await killed.page.locator('.top .stopped').waitFor();
});

test.serial('Scores that are open at the end have the figures, and no progress that will never come', async (t) => {
  const run = ['train', TINY, '--out', scratch(), ...set('epochs=2')];
  const { command, page } = await followed(t, run, (own) => follow(own, 'Scores'));
  await resultOf(command);
  await finalNotice(page).waitFor();
  await card(page, 'Test PSDS1').waitFor();
  t.is(await page.getByRole('progressbar').count(), 0);
});
