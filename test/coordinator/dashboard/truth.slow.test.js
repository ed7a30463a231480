// What the page says when work waits, the server is away or a link is wrong. It is served over HTTPS, under a name.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { childrenOf, freePort, json, set, start, TINY, tinyData, until } from '../../helpers/cli.js';
import { scratch } from '../../helpers/files.js';
import { clientOf, startCoordinator, startWorker } from '../../helpers/fleet.js';
import { card, follow, launchBrowser, openPage } from './browser.js';

const [NAME, OTHER_NAME] = ['fleet.test', 'other.test'];
const data = scratch();
let browser, coordinator, worker, page, url, run, sweep;

const secret = (file) => readFileSync(file, 'utf8').trim();
const route = (one = page) => Object.fromEntries(new URLSearchParams(new URL(one.url()).hash.slice(1)));
const visit = (names) => page.goto(`${url}#${new URLSearchParams(names)}`);
const notice = (text, one = page) => one.getByRole('status').filter({ hasText: text });
const trialBox = (one = page) => one.getByRole('spinbutton', { name: 'Trial' });
const showsTrial = (number, one = page) =>
  until(async () => (await trialBox(one).inputValue()) === String(number), `trial ${number}`);
const settled = () => page.locator('.view:not(.stale)').waitFor();

async function whileStopped(pids, look) {
  for (const pid of pids) process.kill(pid, 'SIGSTOP');
  try {
    await look();
  } finally {
    for (const pid of pids) process.kill(pid, 'SIGCONT');
  }
}

/** The opacity that it has on the screen. */
const opacityOf = (locator) =>
  locator.evaluate((element) => {
    let opacity = 1;
    for (let at = element; at; at = at.parentElement) opacity *= getComputedStyle(at).opacity;
    return opacity;
  });

test.before(async () => {
  tinyData(join(data, 'set'));
  const port = await freePort();
  url = `https://${NAME}:${port}/`;
  const rules = [NAME, OTHER_NAME].map((name) => `MAP ${name} 127.0.0.1`);
  browser = await launchBrowser([`--host-resolver-rules=${rules}`, '--no-proxy-server']);
  coordinator = await startCoordinator({ data, args: ['--dashboard', `0.0.0.0:${port}`, '--dashboard-host', NAME] });
  const file = join(scratch(), 'sweep.yaml');
  // The first trial diverges, so it is not the best.
  const space = { learningRate: { values: [1e30, 0.05, 0.01] } };
  writeFileSync(file, JSON.stringify({ name: 'three', recipe: TINY, set: { epochs: 4 }, objective: 'f1', space }));
  const detached = ['--data', 'set', '--detach', ...coordinator.access];
  run = (await json(['train', TINY, ...set('epochs=2'), '--out', 'short', ...detached])).id;
  sweep = (await json(['sweep', file, ...detached])).id;
});

test.afterEach((t) => {
  // Chromium logs each request that is refused or unanswered.
  const faults = page.faults.splice(0).filter((fault) => !fault.startsWith('Failed to load resource'));
  t.deepEqual(faults, []);
});

test.after.always(() => Promise.all([browser?.close(), worker?.kill(), coordinator?.kill()]));

test.serial("a bad token says why, and the link's place outlives signing in", async (t) => {
  page = await openPage(browser, `${url}#job=${run}&tab=Scores&token=${secret(coordinator.workerTokenFile)}`);
  await page.getByRole('alert').getByText("the workers' token").waitFor();
  const signIn = async (token) => {
    await page.getByLabel("The clients' token").fill(token);
    await page.getByRole('button', { name: 'Sign in' }).click();
  };
  await signIn('wrong');
  await page.getByRole('alert').getByText("not the clients' token of this coordinator").waitFor();
  await signIn(secret(coordinator.tokenFile));
  await page.getByText('There is no model until').waitFor();
  t.deepEqual(route(), { job: run, tab: 'Scores' });
  t.is(await page.getByRole('alert').count(), 0);
});

test.serial('a name that --dashboard-host did not give is refused', async (t) => {
  const other = await openPage(browser, url.replace(NAME, OTHER_NAME));
  t.regex(await other.locator('body').innerText(), /not one of the dashboard's names/);
  await other.close();
});

test.serial('with no worker, each job and the Workers view say what waits and why', async (t) => {
  for (const job of [run, sweep]) {
    await visit({ job });
    await page.getByRole('heading', { name: job === run ? 'short' : 'three' }).waitFor();
    await notice('no worker has joined').waitFor();
  }
  await follow(page, 'See the workers');
  await card(page, 'Waiting').getByText('2 jobs').waitFor();
  t.deepEqual(await card(page, 'Queue').getByRole('link').allInnerTexts(), ['short', 'three']);
  t.is(await card(page, 'Queue').getByText('no worker has joined').count(), 2);
});

test.serial("a device's busy share rises with its tasks and falls after them, and outlives it", async (t) => {
  worker = startWorker(coordinator, { name: 'only' });
  const row = card(page, 'Busy share').getByRole('row').filter({ hasText: 'only' });
  const share = async () => parseInt(await row.locator('b').innerText());
  await until(async () => (await share()) > 0, 'a busy device');
  await until(async () => (await page.locator('aside .dot.finished').count()) === 2, 'both jobs to finish');
  await card(page, 'Busy').getByText('0 of 1').waitFor();
  const atEnd = await share();
  await until(async () => (await share()) < atEnd, 'an idle device');
  t.regex(await row.locator('.tasks').getAttribute('d'), /^M/);
  await worker.kill();
  await row.getByText('has left').waitFor();
  await page.getByRole('button', { name: '24 h' }).click();
  await page.reload();
  await card(page, 'Busy share').getByText('of each 24 min').waitFor();
});

test.serial('the default trial is pinned, and reload, Back and a copied link keep the place', async (t) => {
  const client = clientOf(coordinator);
  const [{ best }] = (await client.status(sweep).finally(() => client.close())).sweeps;
  await visit({ job: sweep, split: 'tuning' });
  await follow(page, 'Scores');
  await showsTrial(best.number);
  t.deepEqual(route(), { job: sweep, split: 'tuning', tab: 'Scores', trial: String(best.number) });
  await trialBox().fill('1');
  await trialBox().press('Enter');
  await page.getByRole('alert').getByText('finite').waitFor();
  for (const number of [2, 3]) {
    await page.keyboard.press('ArrowUp');
    await until(() => route().trial === String(number), 'the box to have kept the focus');
    await settled();
  }
  await follow(page, 'Overview');
  await page.goBack();
  await page.reload();
  await showsTrial(3);
  await page.goBack();
  await showsTrial(2);
  t.is(route().split, 'tuning');
  const copy = await openPage(browser, `${page.url()}&token=${secret(coordinator.tokenFile)}`);
  await showsTrial(2, copy);
  t.deepEqual(route(copy), route());
  await copy.close();
});

test.serial('a link to unknown work, an unknown tab or an unknown trial says so', async (t) => {
  const links = [
    [{ job: 'abc' }, 'no run or sweep with the id “abc”'],
    [{ job: sweep, tab: 'Sores' }, 'no tab “Sores”'],
    ...['4', '0', '1.5', 'x'].map((trial) => [{ job: sweep, tab: 'Scores', trial }, `no trial “${trial}”`]),
    [{ job: run, tab: 'Scores', trial: '7' }, 'no trial “7”'],
  ];
  for (const [names, text] of links) {
    await visit(names);
    await page.getByText(text).waitFor();
    t.deepEqual(route(), names);
    t.is(await page.locator('main .card').count(), 0);
  }
});

test.serial("a slow answer is no outage, and the last trial's figures are dimmed meanwhile", async (t) => {
  for (const tab of ['Scores', 'Clips']) {
    await visit({ job: sweep, tab, trial: 2 });
    await showsTrial(2);
    await settled();
    const figures = page.locator('.view .card').first();
    await until(async () => (await opacityOf(figures)) === 1, 'the figures');
    await whileStopped(childrenOf(coordinator.pid, /reading-process/), async () => {
      await trialBox().press('ArrowUp');
      await page.locator('.picker').getByText('0.01').waitFor();
      t.true((await opacityOf(figures)) < 0.6);
      // Longer than the page waits for a pulse.
      for (let count = tab === 'Scores' ? 6 : 0; count > 0; count--) await page.waitForResponse(/pulse/);
      t.is(await notice('No answer').count(), 0);
    });
    await settled();
  }
});

test.serial('a coordinator that is stopped makes each view stale, and work opened meanwhile loads later', async (t) => {
  const command = start(['dashboard', coordinator.out, '--json']);
  t.teardown(() => command.kill('SIGINT'));
  const beside = await openPage(browser, (await command.reports({ url: Boolean })).url);
  t.teardown(() => beside.close());
  await follow(beside, 'Workers');
  await card(beside, 'Busy share').getByText('has left').waitFor();
  await whileStopped([coordinator.pid], async () => {
    await notice(/No answer since \d\d:\d\d:\d\d/).waitFor();
    t.true((await opacityOf(page.locator('.top'))) < 0.6);
    for (const name of ['Scores', 'Overview', 'Workers', 'short']) {
      await follow(page, name);
      t.true(await notice('No answer since').isVisible());
    }
    await notice("No answer from this folder's coordinator since", beside).waitFor();
  });
  await card(page, 'Test PSDS1').waitFor();
  for (const one of [page, beside]) {
    await notice('No answer', one).waitFor({ state: 'detached' });
    t.is(await one.getByRole('alert').count(), 0);
  }
});

test.serial('the same holds for one that is killed and started again', async (t) => {
  await coordinator.kill();
  await notice('No answer since').waitFor();
  await visit({ job: sweep, tab: 'Scores', trial: 3 });
  coordinator = await coordinator.restart();
  await card(page, 'Test PSDS1').waitFor();
  await showsTrial(3);
  t.is(await notice('No answer').or(page.getByRole('alert')).count(), 0);
});
