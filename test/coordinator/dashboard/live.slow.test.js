// One coordinator's life, as its dashboard shows it in Chromium.
import { readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { readDataset } from '../../../dist/shared/data/dataset.js';
import { loadModel } from '../../../dist/shared/inference/load.js';
import { json, set, start, TINY, tinyData, until } from '../../helpers/cli.js';
import { scratch } from '../../helpers/files.js';
import { clientOf, startCoordinator, startWorker } from '../../helpers/fleet.js';
import { card, drawn, FIRST_COLOUR, follow, launchBrowser, openPage, trialsListed } from './browser.js';

const MARKUP = '<img src=x onerror=alert(1)>';
const [SWEEP, RUN, WORKER, LABEL] = ['sweep', 'run', 'worker', 'class'].map((what) => `${MARKUP}${what}`);
const data = scratch();
let browser, coordinator, client, worker, page, url, sweep;

const secret = (file) => readFileSync(file, 'utf8').trim();
const ask = (path) =>
  fetch(`${url}api/${path}`, { headers: { Authorization: `Bearer ${secret(coordinator.tokenFile)}` } });
const api = async (path) => (await ask(path)).json();

test.before(async () => {
  tinyData(join(data, 'set'));
  const [renamed] = readDataset(join(data, 'set')).classes;
  const tables = readdirSync(data, { recursive: true }).filter((name) => name.endsWith('.tsv'));
  for (const table of tables.map((name) => join(data, name))) {
    writeFileSync(table, readFileSync(table, 'utf8').replaceAll(renamed, LABEL));
  }
  browser = await launchBrowser();
  coordinator = await startCoordinator({ data, args: ['--dashboard', '127.0.0.1:0'] });
  url = (await coordinator.reports({ dashboard: Boolean })).dashboard;
  client = clientOf(coordinator);
  page = await openPage(browser, url);
});

test.afterEach((t) => {
  t.deepEqual(page.faults.splice(0), []);
});

test.after.always(async () => {
  client?.close();
  await Promise.all([browser?.close(), worker?.kill(), coordinator?.kill()]);
});

test.serial("it lets in the clients' token alone, and neither logs nor keeps it", async (t) => {
  const signIn = async (file) => {
    await page.getByLabel("The clients' token").fill(secret(file));
    await page.getByRole('button', { name: 'Sign in' }).click();
  };
  await signIn(coordinator.workerTokenFile);
  t.regex(await page.getByRole('alert').innerText(), /not the clients' token/);
  t.regex(page.faults.pop(), /401/);
  await signIn(coordinator.tokenFile);
  await page.getByText('Nothing has been submitted yet').waitFor();
  const kept = await page.evaluate(() =>
    JSON.stringify([localStorage, sessionStorage, document.cookie, location.href]),
  );
  t.false((kept + coordinator.output.stderr).includes(secret(coordinator.tokenFile)));
});

test.serial("a worker appears with its task, and that run's curves grow without a reload", async (t) => {
  const endless = ['train', TINY, ...set('epochs=100000'), '--data', 'set', '--out', 'endless', '--detach'];
  const { id } = await json([...endless, ...coordinator.access]);
  await follow(page, 'Workers');
  await page.getByText('No worker has joined.', { exact: true }).waitFor();
  worker = startWorker(coordinator, { name: WORKER });
  await card(page, WORKER).getByRole('link', { name: 'endless' }).first().click();
  const canvas = page.getByRole('figure', { name: 'Loss: strong' }).locator('canvas');
  await drawn(canvas, FIRST_COLOUR);
  const picture = () => canvas.evaluate((element) => element.toDataURL());
  const before = await picture();
  t.true(await until(async () => (await picture()) !== before, 'the curve to move'));
  await client.steer({ name: id }, 'cancel');
  await page.locator('.top .cancelled').waitFor();
});

test.serial('a sweep has its leaderboard, its tree and its curves', async (t) => {
  const file = join(scratch(), 'sweep.yaml');
  const space = { learningRate: { values: [0.05, 0.03, 0.0001] } };
  const stopping = { minEpochs: 20, factor: 2 };
  writeFileSync(
    file,
    JSON.stringify({ name: SWEEP, recipe: TINY, set: { epochs: 40 }, objective: 'f1', space, stopping }),
  );
  await json(['sweep', file, '--data', 'set', '--detach', ...coordinator.access]);
  await follow(page, SWEEP);
  await page.locator('.top .finished').waitFor();
  [sweep] = (await client.status('.')).sweeps;
  const ranked = sweep.trials.toSorted((a, b) => b.metrics.objective - a.metrics.objective);
  await card(page, 'Trials').getByText('3 of 3').waitFor();
  t.deepEqual(
    await trialsListed(page),
    ranked.map(({ number }) => number),
  );
  t.is(await card(page, 'Best objective').locator('strong').innerText(), sweep.best.metrics.objective.toFixed(4));
  t.is(await card(page, 'Stages').locator('.node').count(), sweep.stages.length);
  for (const name of ['Loss: strong', 'Tuning PSDS1', 'Tuning PSDS2']) {
    await drawn(page.getByRole('figure', { name }).locator('canvas'), FIRST_COLOUR);
  }
});

test.serial('a trial that passed a rung has its whole curves, which lead to its scores', async (t) => {
  const [{ stages }] = await api(`jobs/${sweep.id}/curves?trials=${sweep.best.number}`);
  const [{ lines }] = stages;
  const epochs = Array.from({ length: 40 }, (_, index) => index + 1);
  for (const line of ['epoch/strong', 'tuning/psds1', 'tuning/psds2']) t.deepEqual(lines[line][0], epochs);
  const { scores } = await api(`jobs/${sweep.id}/${sweep.best.number}`);
  const evaluation = ['evaluate', sweep.best.model, '--data', join(data, 'set'), '--split', 'tuning'];
  const evaluated = await json([...evaluation, '--weights', 'student']);
  for (const name of ['psds1', 'psds2']) {
    t.is(lines[`tuning/${name}`][1][scores.bestStep / 3 - 1], Number(evaluated[name].toPrecision(5)));
  }
});

test.serial("the PSD-ROCs' areas are the scores", async (t) => {
  const { scores } = await api(`jobs/${sweep.id}/${sweep.best.number}`);
  t.like(sweep.best.metrics, { testPsds1: scores.psds1, testPsds2: scores.psds2 });
  t.true(scores.perClass.some(({ psds2 }) => psds2 > 0));
  for (const name of ['psds1', 'psds2']) {
    const { overall, perClass } = scores.roc[name];
    for (const [index, { rates, recalls }] of [overall, ...perClass].entries()) {
      const area = rates.slice(1).reduce((sum, rate, at) => sum + (rate - rates[at]) * recalls[at], 0) / 100;
      const expected = [scores, ...scores.perClass][index][name];
      t.true(Math.abs(area - expected) < 1e-5, `${area} is not ${expected}`);
    }
  }
});

test.serial("the scores and the clips are the best trial's, and a click plays to the end", async (t) => {
  await follow(page, 'Scores');
  t.is(await card(page, 'Test PSDS2').locator('strong').innerText(), sweep.best.metrics.testPsds2.toFixed(4));
  await card(page, 'Classes').getByRole('rowheader', { name: LABEL }).waitFor();
  t.is(await card(page, 'PSD-ROC').locator('figure').count(), 2);

  const { clips } = readDataset(join(data, 'set')).test;
  const clip = clips.findLast(({ events }) => events.some(({ label }) => label === LABEL));
  const detector = await loadModel(sweep.best.model);
  const { events } = await detector.detect(clip.path).finally(() => detector.close());
  await follow(page, 'Clips');
  await page.getByLabel('Filter clips').fill(LABEL);
  await card(page, 'Clips').getByTitle(clip.name, { exact: true }).click();
  const viewer = card(page, clip.name);
  await viewer.locator('img').waitFor();
  t.is(await viewer.locator('.lane .truth').count(), clip.events.length);
  t.is(await viewer.locator('.lane .detection').count(), events.length);
  t.is(await viewer.locator('img').evaluate(({ naturalHeight }) => naturalHeight), 8);
  await viewer.locator('img').click();
  await page.waitForFunction(() => document.querySelector('.playhead').dataset.time > 0.99);
  await viewer.getByRole('button', { name: 'Play' }).waitFor();
  t.is(await page.locator('img[src=x]').count(), 0);
});

test.serial('a finished run has its scores and each of its steps', async (t) => {
  const result = await json(['train', TINY, ...set('epochs=3'), '--data', 'set', '--out', RUN, ...coordinator.access]);
  await follow(page, RUN);
  await card(page, 'Test PSDS1').getByText(result[result.use].psds1.toFixed(4), { exact: true }).waitFor();
  await drawn(page.getByRole('figure', { name: 'Loss: strong' }).locator('canvas'), FIRST_COLOUR);
  const [{ id }] = (await client.status(RUN)).runs;
  const [{ stages }] = await api(`jobs/${id}/curves`);
  t.is(stages[0].lines['step/strong'][0].length, 9);
});

test.serial('a clip that has become a link out of the data folder is not served', async (t) => {
  const [{ name, path }] = readDataset(join(data, 'set')).test.clips;
  const audio = () => ask(`jobs/${sweep.id}/1/clips/test/audio?name=${name}`);
  t.is((await audio()).status, 200);
  const outside = join(scratch(), 'private.wav');
  writeFileSync(outside, readFileSync(path));
  rmSync(path);
  symlinkSync(outside, path);
  t.regex((await (await audio()).json()).error, /leads outside the data folder/);
});

test.serial("the coordinator ends with a page open, and `dashboard` then opens the sweep's folder", async (t) => {
  t.like(await coordinator.kill('SIGTERM'), { code: 0 });
  await page.getByText('No answer since').waitFor();
  await page.close();
  const command = start(['dashboard', join(coordinator.out, SWEEP), '--json']);
  page = await openPage(browser, (await command.reports({ url: Boolean })).url);
  await until(async () => (await trialsListed(page)).length === 3, 'the leaderboard');
  t.notRegex(page.url(), /token/);
  t.deepEqual(await page.locator('aside a').allInnerTexts(), [SWEEP, 'Workers']);
  await follow(page, 'Workers');
  await page.getByText('Nothing is running').waitFor();
  await page.close();
  t.like(await command.kill('SIGINT'), { code: 0 });
});
