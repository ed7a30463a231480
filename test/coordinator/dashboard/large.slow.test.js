import test from 'ava';
import { serveDashboard } from '../../../dist/coordinator/dashboard/serve.js';
import { until } from '../../helpers/cli.js';
import { scratch } from '../../helpers/files.js';
import { card, drawn, FIRST_COLOUR, follow, launchBrowser, openPage, trialsListed } from './browser.js';
import { madeUpSweep } from './made-up-sweep.js';
import { axisLine, dragAxis, overprinted } from './sweep-page.js';

const root = scratch();
const { trials, ranked } = madeUpSweep(root, 10_000);
const numbers = (some) => some.slice(0, 20).map(({ number }) => number);
let browser, dashboard, page;

const listing = (expected) =>
  until(
    async () => String((await trialsListed(page)).slice(0, 20)) === String(numbers(expected)),
    `trials ${numbers(expected)}`,
  );

test.before(async () => {
  browser = await launchBrowser();
  dashboard = await serveDashboard({ root, name: '.', inUse: () => false, address: '127.0.0.1:0' });
  page = await openPage(browser, dashboard.link);
});

test.afterEach((t) => {
  t.deepEqual(page.faults, []);
});

test.after.always(async () => {
  dashboard?.close();
  await browser?.close();
});

test.serial('of 10,000 trials only those in sight are in the page, and the last can be reached', async (t) => {
  await listing(ranked);
  await drawn(card(page, 'Parameters').locator('canvas'), FIRST_COLOUR);
  const scrollTo = (top) =>
    page.locator('.scroll').evaluateAll((all, to) => all.forEach((one) => one.scrollTo(0, to)), top);
  await scrollTo(1e9);
  await card(page, 'Leaderboard').getByRole('link', { name: '#10000' }).waitFor();
  await card(page, 'Stages').getByRole('link', { name: '#10000' }).waitFor();
  t.true((await page.locator('*').count()) < 2500);
  await scrollTo(0);
});

test.serial('a heading sorts, and again the other way', async (t) => {
  const byRate = trials.toSorted((a, b) => a.params.learningRate - b.params.learningRate);
  const heading = card(page, 'Leaderboard').getByRole('button', { name: 'learningRate' });
  await heading.click();
  await listing(byRate);
  await heading.click();
  t.true(await listing(byRate.toReversed()));
  await card(page, 'Leaderboard').getByRole('button', { name: 'Objective' }).click();
});

test.serial('a drag along an axis keeps the trials that pass through it', async (t) => {
  await dragAxis(page, 'type', 0.35, 0.65);
  await card(page, 'Leaderboard').getByText('3,333 of 10,000 trials').waitFor();
  t.true(await listing(ranked.filter(({ params }) => params['model.type'] === 'fdy')));
  await page.getByRole('button', { name: 'Clear' }).click();
});

test.serial('at 1920 x 1080 a drag selects what it covers, and the axis stays where it is', async (t) => {
  await page.setViewportSize({ width: 1920, height: 1080 });
  await dragAxis(page, 'dropout', 0.2, 0.6);
  const { y } = await axisLine(page, 'dropout').boundingBox();
  t.true(await listing(ranked.filter(({ params }) => Math.abs(params['model.dropout'] - 0.4) <= 0.2)));
  t.is(new URLSearchParams(page.url()).get('axis.model.dropout'), '0.2,0.6');
  await dragAxis(page, 'Objective', 0.02, 0);
  await card(page, 'Leaderboard').getByText('No match within the ranges').waitFor();
  t.is((await axisLine(page, 'dropout').boundingBox()).y, y);
  await page.getByRole('button', { name: 'Clear' }).click();
});

test.serial('the settings that mattered are ranked, each with the way that it went', async (t) => {
  const [rate, type, dropout, ...others] = await card(page, 'What mattered').locator('.effect').allInnerTexts();
  // The terms' variances are 0.0089, 0.0017 and 0.0017, and the first peaks at 6.3e-4.
  t.regex(rate, /^learningRate\s+(6[89]|7\d)%[^]*Best near 0\.000[4-9]/);
  t.regex(
    [type, dropout].find((text) => text.startsWith('model.type')),
    /\s1\d%[^]*Best is mdtc, worst is crnn/,
  );
  t.regex(
    [type, dropout].find((text) => text.startsWith('model.dropout')),
    /\s1\d%[^]*Best near 0\.[23]/,
  );
  t.deepEqual(others, []);
});

test.serial('the filter ignores accents, case and extra spaces, and says when nothing matches', async (t) => {
  await page.getByLabel('Filter trials').fill('  FÁILED   Mdtc ');
  t.true(await listing(trials.filter(({ error, params }) => error && params['model.type'] === 'mdtc')));
  await page.getByLabel('Filter trials').fill('nowhere');
  await card(page, 'Leaderboard').getByText('No match for “nowhere”').waitFor();
  await page.getByLabel('Filter trials').fill('');
});

test.serial("at 390 px the labels are apart, and the Trial column and the tree's scores stay in sight", async (t) => {
  await page.setViewportSize({ width: 390, height: 844 });
  await listing(ranked);
  t.deepEqual(await page.evaluate(overprinted), []);
  const isInSight = (element) => {
    const [own, frame] = [element, element.closest('.scroll')].map((one) => one.getBoundingClientRect());
    return own.left >= frame.left && own.right <= frame.right && frame.right <= innerWidth;
  };
  t.true(await card(page, 'Stages').locator('a b').first().evaluate(isInSight));
  await page.locator('.board').evaluate((board) => board.scrollTo(1e9, 0));
  t.false(await page.locator('tr[data-trial] td').nth(1).evaluate(isInSight));
  t.true(await page.locator('tr[data-trial] a').first().evaluate(isInSight));
  await page.setViewportSize({ width: 1440, height: 1300 });
});

test.serial('a ticked trial joins the curves, and a failed one shows its error as text', async (t) => {
  await page.getByLabel('Filter trials').fill('diverged');
  await listing(trials.filter(({ error }) => error));
  t.is(await page.locator('tr[data-trial="50"] .error').innerText(), '<b>diverged</b>');
  t.regex(await card(page, 'Failures').innerText(), /#50[^]*and 192 more\s+<b>diverged<\/b>/);
  await page.getByLabel('Compare trial 50', { exact: true }).check();
  await card(page, 'Curves').getByText('#50', { exact: true }).waitFor();
  await follow(page, '#50');
  t.is(await page.getByRole('alert').innerText(), '<b>diverged</b>');
});

test.serial("the theme is the system's until one is chosen", async (t) => {
  const isDark = () => page.evaluate(() => Number(/\d+/.exec(getComputedStyle(document.body).backgroundColor)) < 128);
  t.false(await isDark());
  await page.emulateMedia({ colorScheme: 'dark' });
  t.true(await isDark());
  await page.getByRole('button', { name: 'light' }).click();
  t.false(await isDark());
});
