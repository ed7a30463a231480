// A real sweep with shared stages, repeats, pruned trials and a failure, as its Overview shows it in Chromium.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { json, set, TINY, tinyData, until } from '../../helpers/cli.js';
import { scratch } from '../../helpers/files.js';
import { clientOf, startCoordinator, startWorker } from '../../helpers/fleet.js';
import { sweepFile } from '../sweep/helpers.js';
import { card, drawn, FIRST_COLOUR, follow, launchBrowser, openPage, trialsListed } from './browser.js';
import { dragAcross, dragAxis, overprinted, recordLabels } from './sweep-page.js';

const RATES = [1e-5, 1e-4, 3e-4, 0.001, 0.003, 0.01, 0.03, 0.1, 1e30];
const SEARCH = {
  recipe: 'two-phase',
  set: { epochs: 3, 'phaseTwo.epochs': 4 },
  objective: 'f1',
  repeats: 2,
  stopping: { minEpochs: 2, factor: 2 },
  space: { 'phaseTwo.learningRate': { values: RATES } },
};
const data = scratch();
let browser, coordinator, client, worker, page, token, sweep;

const submit = (spec, name) =>
  json(['sweep', sweepFile(spec, name), '--data', 'set', '--detach', ...coordinator.access]);
const statusOf = async (name) => (await json(['status', name, ...coordinator.access])).sweeps[0];
const row = (number) => page.locator(`tr[data-trial="${number}"]`);
const tick = (number) => page.getByLabel(`Compare trial ${number}`, { exact: true });
const zooms = (one = page) => one.getByRole('button', { name: 'Undo the zoom' }).allInnerTexts();
const lossChart = (one = page) => one.getByRole('figure', { name: /^Loss/ });
const ticksOf = (one = page) =>
  lossChart(one)
    .locator('canvas')
    .evaluate(
      ({ labels }) => labels?.filter(({ baseline }) => baseline === 'top').map(({ text }) => Number(text)) ?? [],
    );

async function open(url) {
  const opened = await openPage(browser, `${url}&token=${token}`);
  await opened.locator('aside').waitFor();
  await opened.addInitScript(recordLabels);
  await opened.reload();
  return opened;
}

/** All that the Overview keeps in the address, as the page shows it. */
const placeOf = async (one) => ({
  listed: await trialsListed(one),
  compared: await card(one, 'Curves').locator('.key').allInnerTexts(),
  menus: await one.locator('main select').evaluateAll((all) => all.map(({ value }) => value)),
  by: await card(one, 'Curves').locator('[aria-pressed=true]').allInnerTexts(),
  filter: await one.getByLabel('Filter trials').inputValue(),
  brushes: await one.locator('.grip i').evaluateAll((all) => all.map(({ style }) => style.cssText)),
  zooms: await zooms(one),
  ticks: await ticksOf(one),
});

test.before(async () => {
  tinyData(join(data, 'set'));
  browser = await launchBrowser();
  coordinator = await startCoordinator({ data, args: ['--dashboard', '127.0.0.1:0'] });
  const { dashboard } = await coordinator.reports({ dashboard: Boolean });
  token = readFileSync(coordinator.tokenFile, 'utf8').trim();
  client = clientOf(coordinator);
  worker = startWorker(coordinator);
  page = await open(`${dashboard}#job=workers`);
});

test.afterEach((t) => {
  t.deepEqual(page.faults.splice(0), []);
});

test.after.always(async () => {
  client?.close();
  await Promise.all([browser?.close(), worker?.kill(), coordinator?.kill()]);
});

test.serial('trials are running while the stage that they share trains, here and in `status`', async (t) => {
  const { id } = await submit({ ...SEARCH, set: { epochs: 100_000 } }, 'endless');
  await follow(page, 'endless');
  await card(page, 'Stages').locator('.node.running').first().waitFor();
  const running = RATES.map(() => 'running');
  t.deepEqual(await page.locator('tr[data-trial] td .badge').allInnerTexts(), running);
  t.deepEqual(
    (await statusOf('endless')).trials.map(({ state }) => state),
    running,
  );
  await card(page, 'What mattered').getByText('Too few trials to say').waitFor();
  await client.steer({ name: id }, 'cancel');
  await card(page, 'Trials').getByText('9 cancelled').waitFor();
  t.is(await card(page, 'Stages').locator('.node.queued').count(), 0);
});

test.serial(
  'each trial has the state, the mean and the interval that `status` gives, or the cause of its failure',
  async (t) => {
    await submit(SEARCH, 'search');
    await follow(page, 'search');
    await page.locator('.top .finished').waitFor();
    await card(page, 'Trials').getByText('9 of 9').waitFor();
    sweep = await statusOf('search');
    t.deepEqual(new Set(sweep.trials.map(({ state }) => state)), new Set(['finished', 'pruned', 'failed']));
    for (const { number, state, metrics, intervals, error } of sweep.trials) {
      const figure = error ?? `${metrics.objective.toFixed(4)} ±${intervals.objective.toFixed(4)}`;
      t.deepEqual(
        (await row(number).locator('td').allInnerTexts()).slice(0, 2).map((text) => text.trim()),
        [state, figure],
      );
    }
    const failures = card(page, 'Failures');
    t.is(await failures.locator('.cause p').innerText(), sweep.trials.at(-1).error);
    t.regex(await failures.innerText(), /#9\s+in stage phaseTwo/);
  },
);

test.serial('pruned trials count at the rung that all reached, and too few went on to say more', async (t) => {
  const mattered = card(page, 'What mattered');
  t.is(await mattered.getByLabel('Outcome').inputValue(), 'objective after 2 epochs');
  await mattered.getByText('fANOVA over 8 trials').waitFor();
  await mattered.locator('[data-setting="phaseTwo.learningRate"]').waitFor();
  await mattered.getByLabel('Outcome').selectOption('final objective');
  const finished = sweep.trials.filter(({ state }) => state === 'finished');
  t.regex(await mattered.getByText('Too few trials').innerText(), new RegExp(`there are ${finished.length}\\.`));
});

test.serial('a zoom holds for all the curves, through a tick and a change of width', async (t) => {
  await drawn(lossChart().locator('canvas'), FIRST_COLOUR);
  const whole = await ticksOf();
  await dragAcross(lossChart(), 0.5, 0.7);
  await until(async () => (await zooms()).length === 3, 'the zoom');
  const [from, to] = (await zooms())[0].split(' to ').map(parseFloat);
  t.true(Math.abs(from - 5) < 0.1 && Math.abs(to - 7) < 0.1, `${from} to ${to} of 10 epochs`);
  const isZoomed = async () => {
    const ticks = await ticksOf();
    return ticks.length > 1 && ticks.every((at) => at >= from && at <= to);
  };
  await until(isZoomed, 'the ticks');
  const before = await page.locator('.key').count();
  await page.locator('tr[data-trial] input:checked').last().click();
  await until(async () => (await page.locator('.key').count()) < before && isZoomed(), 'the zoom after a tick');
  await page.setViewportSize({ width: 390, height: 844 });
  await until(
    async () => (await lossChart().locator('canvas').boundingBox())?.width < 390 && isZoomed(),
    'narrow charts',
  );
  t.deepEqual(await page.evaluate(overprinted), []);
  await page.setViewportSize({ width: 1440, height: 1300 });
  await until(async () => (await lossChart().locator('canvas').boundingBox())?.width > 350, 'wide charts');
  await lossChart().locator('.u-over').dblclick();
  t.true(await until(async () => String(await ticksOf()) === String(whole), 'the whole curves'));
});

test.serial('the Overview keeps its place through a reload, Back and a copied link', async (t) => {
  await page.getByRole('button', { name: 'Compare the leaders' }).click();
  await tick(9).check();
  await page.getByLabel('Stage', { exact: true }).selectOption('phaseTwo');
  await page.getByLabel('Loss term').selectOption({ index: 1 });
  await card(page, 'Curves').getByRole('button', { name: 'step' }).click();
  await dragAcross(lossChart(), 0.25, 0.75);
  const heading = card(page, 'Leaderboard').getByRole('button', { name: 'learningRate' });
  await heading.click();
  await heading.click();
  await dragAxis(page, 'learningRate', 0.35, 0.7);
  await page.getByLabel('Filter trials').fill('  0.00 ');
  await until(() => page.url().includes('filter'), 'the filter in the address');
  const place = await placeOf(page);
  t.like(place, { listed: [5, 4], by: ['step'], filter: '  0.00 ' });
  t.true(place.compared.includes('#9') && place.zooms.length === 3 && place.brushes.length === 1);
  const isBack = (one) =>
    until(async () => JSON.stringify(await placeOf(one)) === JSON.stringify(place), JSON.stringify(place));

  await page.reload();
  await isBack(page);
  await card(page, 'Leaderboard').getByRole('link', { name: '#4' }).click();
  await card(page, 'PSD-ROC').waitFor();
  await page.goBack();
  await isBack(page);
  await card(page, 'Stages').getByRole('link', { name: '#4' }).first().click();
  await follow(page, 'Overview');
  await isBack(page);
  const other = await open(page.url());
  await isBack(other);
  await other.close();
});

test.serial('garbage in the address does no harm', async (t) => {
  const [base, kept] = [page.url().split('#')[0], page.url()];
  const names = ['ticked', 'stage', 'sort', 'curveZoom', 'curveTerm', 'curveBy', 'boardOutcome'];
  const axes = ['axisObjective', 'axis.phaseTwo.learningRate', 'axis.gone'];
  for (const garbage of ['0', '99999', '-1_NaN', '9,1', '{"a":1},[]', '__proto__', '1e999_1e9999', '5_5', '\0%<b>']) {
    const route = [...names, ...axes].map((name) => [name, garbage === '9,1' && name === 'ticked' ? '' : garbage]);
    await page.goto(`${base}#${new URLSearchParams([['job', sweep.id], ...route])}`);
    await until(async () => (await trialsListed(page)).length === RATES.length, `every trial with ${garbage}`);
    await drawn(lossChart().locator('canvas'), FIRST_COLOUR);
    t.like(await placeOf(page), { zooms: [], brushes: [] });
    t.is(await page.getByRole('alert').count(), 0);
  }
  await page.goto(kept);
});

test.serial("ticks are not carried to another job, nor to the trials that take their trials' numbers", async (t) => {
  const isTicked = () => page.getByRole('button', { name: 'Compare the leaders' }).isVisible();
  await until(isTicked, 'the ticks');
  const link = page.url();
  await follow(page, 'endless');
  await card(page, 'Trials').getByText('9 cancelled').waitFor();
  t.false(await isTicked());
  await page.goto(link);
  await until(isTicked, 'the ticks');
  await submit({ ...SEARCH, set: { ...SEARCH.set, 'phaseTwo.rampupEpochs': 2 } }, 'search');
  t.true(await until(async () => !(await isTicked()), 'the ticks to go'));
  t.like(await statusOf('search'), { id: sweep.id, planned: RATES.length });
  await client.steer({ name: sweep.id }, 'cancel');
});

test.serial("a run's curves keep their zoom too", async (t) => {
  await json(['train', TINY, ...set('epochs=4'), '--data', 'set', '--out', 'run', ...coordinator.access]);
  await follow(page, 'run');
  await card(page, 'Test PSDS1').waitFor();
  await drawn(lossChart().locator('canvas'), FIRST_COLOUR);
  await dragAcross(lossChart(), 0.5, 0.75);
  await until(async () => (await ticksOf())[0] >= 1.9, 'the zoom');
  const ticks = await ticksOf();
  await page.reload();
  t.true(await until(async () => String(await ticksOf()) === String(ticks), 'the same ticks'));
});
