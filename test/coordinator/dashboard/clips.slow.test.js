// The Scores and Clips tabs in a browser, on a test split of DESED's size that has an hour's recording.
import { copyFileSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import test from 'ava';
import { nativeCachePath } from '../../../dist/shared/util/paths.js';
import { childrenOf, json, start, until } from '../../helpers/cli.js';
import { scratch } from '../../helpers/files.js';
import { card, follow, launchBrowser, openPage } from './browser.js';
import { CLIPS, LONG, LONG_SECONDS, RATE, trainedSweep, UNREVIEWED } from './clip-data.js';
import { FIREFOX, openInFirefox } from './firefox.js';

let made, command, link, browser, page, evaluation;
const cache = scratch();

const route = (own = page) => own.evaluate(() => Object.fromEntries(new URLSearchParams(location.hash.slice(1))));
const go = (names, own = page) =>
  own.evaluate((hash) => (location.hash = hash), `${new URLSearchParams({ job: made.sweep.id, ...names })}`);
const api = (path) =>
  page.evaluate(async (own) => {
    const headers = { Authorization: `Bearer ${localStorage.getItem('sedfleet.key')}` };
    return (await fetch(`api/${own}`, { headers })).json();
  }, `jobs/${made.sweep.id}/${made.sweep.best.number}/clips/${path}`);
const scored = (split) => until(async () => (await api(split), (await api(`${split}/report`)).classes), 'the scores');

const list = () => card(page, 'Clips');
const rows = () => list().locator('.scroll button');
const names = () => rows().evaluateAll((all) => all.map(({ title }) => title));
const press = (name) => page.getByRole('button', { name, exact: true }).click();
const numbersIn = (text) => text.match(/\d[\d,]*/g).map((digits) => Number(digits.replaceAll(',', '')));
const totals = async () => numbersIn(await list().locator('.totals').innerText());
const becomes = (read, wanted) => until(async () => isDeepStrictEqual(await read(), wanted), JSON.stringify(wanted));
const zoom = async () => (await route()).zoom?.split('-').map(Number);

/** The clip's card, once it has the picture of its view. */
async function viewer(name, own = page) {
  await own.locator(`:not(.stale) > .viewer`).getByRole('heading', { name, exact: true }).waitFor();
  await own.locator('.timeline[aria-busy=false] img').waitFor();
  return card(own, name);
}

/** Keeps back the answers to some requests, until the function that it gives is called. */
async function withheld(pattern) {
  let release;
  const released = new Promise((resolve) => (release = resolve));
  await page.route(pattern, (request) => released.then(() => request.continue()).catch(() => {}));
  return () => (release(), page.unrouteAll({ behavior: 'wait' }));
}

test.before(async () => {
  [made, browser] = await Promise.all([trainedSweep(), launchBrowser()]);
  const env = { SEDFLEET_CACHE: cache, SEDFLEET_NATIVE_CACHE: nativeCachePath() };
  command = start(['dashboard', made.out, '--json'], env);
  link = (await command.reports({ url: Boolean })).url;
  page = await openPage(browser, link);
  await page.getByRole('link', { name: 'Clips', exact: true }).waitFor();
});

test.afterEach((t) => {
  t.deepEqual(page.faults.splice(0), []);
});

test.after.always(() => Promise.all([browser?.close(), command?.kill()]));

test.serial('a clip opens while its split is being scored, and the page says whose it is', async (t) => {
  await follow(page, 'Clips');
  await list().getByRole('progressbar').waitFor();
  await rows().first().waitFor();
  const [scorer] = childrenOf(command.pid, /split-process/);
  process.kill(scorer, 'SIGSTOP');
  try {
    await rows().nth(3).click();
    await viewer('3.wav');
    t.is(await list().getByRole('progressbar').count(), 1);
  } finally {
    process.kill(scorer, 'SIGCONT');
  }
  evaluation = await json(['evaluate', made.sweep.best.model, '--data', made.data]);
  t.regex(await page.getByLabel('Model').innerText(), new RegExp(`The ${evaluation.weights} weights of stage main`));
  await list().locator('.totals').waitFor();
  t.is((await route()).clip, '3.wav');
});

test.serial("the list's errors are `evaluate`'s, class by class, and the worst clips come first", async (t) => {
  t.is(evaluation.clips, CLIPS);
  await list().getByText('1,168', { exact: true }).waitFor();
  t.true((await rows().count()) < 50);
  for (const { label, events, found, falseAlarms } of evaluation.tuned.perClass) {
    await page.getByLabel('Class', { exact: true }).selectOption(label);
    await t.notThrowsAsync(becomes(totals, [events - found, falseAlarms]));
  }
  await go({ tab: 'Clips', clipShow: 'with misses' });
  await viewer(LONG);
  const misses = (await rows().locator('.misses').allInnerTexts()).map((text) => numbersIn(text)[0]);
  t.deepEqual(
    misses,
    misses.toSorted((a, b) => b - a),
  );

  const { clips } = await api('test/report');
  const sum = (errors, kind) => errors.reduce((all, own) => all + own[kind], 0);
  const clip = clips.find(({ errors }) => sum(errors, 'misses') > 0 && sum(errors, 'falseAlarms') > 0);
  await go({ tab: 'Clips', clip: clip.name });
  const shown = await viewer(clip.name);
  for (const { label, misses, falseAlarms } of clip.errors) {
    const marks = (kind) => shown.getByLabel(label, { exact: true }).locator(kind).count();
    t.deepEqual([await marks('.miss'), await marks('.false-alarm')], [misses, falseAlarms]);
  }
});

test.serial("Scores has each class's curve through `evaluate`'s point, and the confusions lead to clips", async (t) => {
  await follow(page, 'Scores');
  const classes = await scored('test');
  for (const { label, precision, recall } of evaluation.tuned.perClass) {
    const own = card(page, 'Precision and recall').getByRole('group', { name: label });
    await own.getByText(`precision ${precision?.toFixed(4) ?? '–'} · recall ${recall.toFixed(4)}`).waitFor();
    await own.locator('canvas').waitFor();
    const { curve, threshold } = classes.find((other) => other.label === label);
    const at = curve.thresholds.indexOf(threshold);
    t.deepEqual([curve.precisions[at], curve.recalls[at]], [precision, recall]);
  }
  await page.getByText('The test split has changed since the model was scored').waitFor();
  const colours = await card(page, 'Classes')
    .getByRole('rowheader')
    .evaluateAll((all) => all.map((head) => [head.innerText, head.firstChild.style.backgroundColor]));

  const { label, during } = classes.find((own) => own.during.length > 0);
  const cell = card(page, 'Confusions').getByRole('link', { name: `${label} during ${during[0][0]}` });
  t.deepEqual(numbersIn(await cell.innerText()), [during[0][1]]);
  await cell.click();
  await list().locator('.totals').waitFor();
  const shown = await viewer((await names())[0]);
  await press('Next error');
  await shown.getByLabel('Error', { exact: true }).getByText(`false alarm of ${label}`).waitFor();
  const lanes = (all) => all.map((lane) => [lane.ariaLabel, lane.lastChild.style.color]);
  t.deepEqual(await shown.locator('.lane').evaluateAll(lanes), colours);
});

test.serial("held-out clips have short names, and `evaluate`'s errors too", async (t) => {
  await go({ tab: 'Clips', clip: '0.wav' });
  await press('tuning');
  const { tuned } = await json(['evaluate', made.sweep.best.model, '--data', made.data, '--split', 'tuning']);
  const sum = (count) => [...tuned.perClass, ...tuned.classesWithoutEvents].reduce((all, own) => all + count(own), 0);
  await becomes(totals, [sum(({ events = 0, found = 0 }) => events - found), sum(({ falseAlarms }) => falseAlarms)]);
  const shown = await rows().locator('span').allInnerTexts();
  t.is(new Set(shown).size, tuned.clips);
  t.true(shown.every((name) => /^\d+\.wav$/.test(name)));
  const { clip } = await route();
  t.regex(clip, /^audio\/train/);
  await viewer(clip);
});

test.serial('the filter minds no accents or spaces, and says when nothing matches', async (t) => {
  await go({ tab: 'Clips', clip: '0.wav' });
  await page.getByLabel('Filter clips').fill('  NUIT  foret ');
  await becomes(names, [LONG]);
  await page.getByLabel('Filter clips').fill('no such thing');
  await t.notThrowsAsync(list().getByText('No clip matches').waitFor());
});

test.serial('the place outlives a reload, Back and a copied link', async (t) => {
  await page.getByLabel('Filter clips').fill('clip');
  await page.getByLabel('Class', { exact: true }).selectOption('Hum');
  await page.getByLabel('Order').selectOption('by name');
  await list()
    .locator('.scroll')
    .evaluate((box) => box.scrollTo(0, box.scrollHeight));
  await until(async () => numbersIn((await names()).at(-1))[0] > 1150, "the list's end");
  const name = (await names()).at(-1);
  await rows().last().click();
  await viewer(name);
  await press('Zoom in');
  await becomes(zoom, [0.25, 0.75]);
  async function assertPlace(own) {
    await (await viewer(name, own)).getByText('0.250 s to 0.750 s').waitFor();
    await card(own, 'Clips').locator('.scroll [aria-current=true]').getByText(name).waitFor();
    const values = (all) => all.map(({ value }) => value);
    t.deepEqual(await own.locator('.filters > *').evaluateAll(values), ['clip', 'Hum', 'all clips', 'by name']);
  }
  await page.reload();
  await assertPlace(page);
  await press('tuning');
  await page.goBack();
  await assertPlace(page);
  const other = await openPage(browser, link);
  await other.getByRole('link', { name: 'Clips', exact: true }).waitFor();
  await other.goto(page.url());
  await assertPlace(other);
  await other.close();

  const labels = () => card(page, 'Classes').getByRole('rowheader').allInnerTexts();
  await follow(page, 'Scores');
  await card(page, 'Classes').getByRole('button', { name: 'Class' }).click();
  await becomes(labels, ['Siren', 'Hum', 'Hiss', 'Beep']);
  await page.reload();
  await becomes(labels, ['Siren', 'Hum', 'Hiss', 'Beep']);
});

test.serial('nothing of the last trial or clip shows undimmed under the next', async (t) => {
  const [best, other] = [made.sweep.best.number, 3 - made.sweep.best.number];
  const undimmed = (selector) =>
    page.locator(selector).evaluateAll((all) => all.filter((one) => !one.closest('.stale')).length);
  const cases = [
    [{ tab: 'Scores' }, { trial: other }, '.tile, tbody tr, .thresholds > *'],
    [{ tab: 'Clips', clip: '0.wav' }, { trial: other }, '.viewer, .totals, .scroll button, [aria-label=Model] b'],
    [{ tab: 'Clips', clip: '0.wav' }, { clip: '1.wav' }, '.viewer'],
  ];
  for (const [from, to, selector] of cases) {
    await go({ trial: best, ...from });
    await (from.clip ? viewer(from.clip) : page.locator('.thresholds > *').first().waitFor());
    await until(() => undimmed(selector), 'the first view');
    const release = await withheld(/api\/jobs\/\w+\/\d/);
    await go({ trial: best, ...from, ...to });
    await t.notThrowsAsync(becomes(() => undimmed(selector), 0));
    await release();
    await until(() => undimmed(selector), 'the second view');
  }
});

test.serial("an hour's recording zooms down to a frame, pans, and steps from error to error", async (t) => {
  await go({ tab: 'Clips', clip: LONG });
  const shown = await viewer(LONG);
  const image = shown.locator('img');
  await shown.getByText('0:00:00.000 to 1:02:00.000').waitFor();
  t.true((await image.evaluate(({ naturalWidth }) => naturalWidth)) <= 2048);
  t.true((await shown.locator('.lane i').count()) < 6000);
  t.is(await shown.locator('.lane .unknown').first().getAttribute('title'), 'not labelled: 0:20:00.000 to 0:40:00.000');

  const { x, y, width } = await shown.locator('.spectrogram').boundingBox();
  await page.mouse.move(x + 0.75 * width, y + 50);
  await page.mouse.wheel(0, -10_000);
  const [onset, offset] = await until(zoom, 'a zoom');
  t.is((offset - onset).toFixed(3), '0.064');
  t.true(Math.abs(onset - 0.75 * LONG_SECONDS) < LONG_SECONDS / width);
  await viewer(LONG);
  t.true((await image.evaluate(({ naturalWidth }) => naturalWidth)) <= 4);
  const ticks = await shown.locator('.ruler small').allInnerTexts();
  t.true(ticks.length > 2 && new Set(ticks).size === ticks.length);

  await go({ tab: 'Clips', clip: LONG, zoom: '3650-3660', clipClass: 'Beep' });
  await shown.getByText('1:00:50.000 to 1:01:00.000').waitFor();
  await page.mouse.down();
  await page.mouse.move(x + 0.25 * width, y + 50, { steps: 3 });
  await page.mouse.up();
  await becomes(async () => (await zoom()).map(Math.round), [3655, 3665]);

  const errorAfter = async (act) => {
    const output = shown.getByLabel('Error', { exact: true });
    const before = await output.innerText();
    await act();
    const text = await until(
      async () => ((await output.innerText()) || before) !== before && output.innerText(),
      'a step',
    );
    await shown.getByLabel('Beep', { exact: true }).locator('.focus').waitFor();
    return text;
  };
  const first = await errorAfter(() => press('Next error'));
  t.regex(first, /of Beep · 1:0[01]:\d\d\.\d{3} to 1:0[012]:\d\d\.\d{3}$/);
  const [place, count] = numbersIn(first);
  const { errors } = (await api('test/report')).clips.find(({ name }) => name === LONG);
  const { misses, falseAlarms } = errors.find(({ label }) => label === 'Beep');
  t.is(count, misses + falseAlarms);
  t.is(numbersIn(await errorAfter(() => page.keyboard.press('p')))[0], place - 1);
  t.is(await errorAfter(() => page.keyboard.press('n')), first);

  await go({ tab: 'Clips', clip: LONG, zoom: `${UNREVIEWED[0] + 10}-${UNREVIEWED[0] + 40}` });
  await shown.locator('.lane .unjudged').first().waitFor();
  t.is(await shown.locator('.lane :is(.miss, .false-alarm)').count(), 0);
});

/** A click late in the long recording plays its samples from there, piece after piece, and little else is fetched. */
async function assertPlays(t, own) {
  const appears = (selector) =>
    until(() => own.evaluate((wanted) => document.querySelector(wanted) !== null, selector), selector);
  await appears('.tabs');
  await go({ tab: 'Clips', clip: LONG, zoom: '3600-3620' }, own);
  await appears('.lane [title*=" 1:00:1"]');
  await appears('.timeline[aria-busy=false] img');
  await own.evaluate(() => {
    const { start } = AudioBufferSourceNode.prototype;
    window.heard = [];
    AudioBufferSourceNode.prototype.start = function (due, ...rest) {
      window.heard.push({ due, length: this.buffer.length, samples: [...this.buffer.getChannelData(0).slice(0, 200)] });
      start.call(this, due, ...rest);
    };
    performance.clearResourceTimings();
  });
  await own.click('.spectrogram');
  const hasGoneOn = () => window.heard.length > 1 && document.querySelector('.playhead').dataset.time > 3611;
  await until(() => own.evaluate(hasGoneOn), 'the sound to go on');
  await own.click('[aria-label=Pause]');
  await appears('[aria-label=Play]');
  const [heard, fetched] = await own.evaluate(() => [
    window.heard,
    performance.getEntriesByType('resource').flatMap(({ name }) => /audio\?.*onset=(.*)/.exec(name)?.[1] ?? []),
  ]);
  t.true(Math.abs(fetched[0] - 3610) < 0.1);
  t.true(fetched.every((onset) => Number(onset) >= Number(fetched[0]) && heard[0].length <= 10 * RATE));
  let first = Math.round(fetched[0] * RATE);
  for (const { length, samples } of heard) {
    t.true(samples.every((sample, at) => Math.abs(sample - made.longSample(first + at)) < 1e-4));
    first += length;
  }
  t.true(heard[1].due - heard[0].due > heard[0].length / RATE - 1e-6);
}

test.serial('a click plays from there', (t) => assertPlays(t, page));

(FIREFOX ? test.serial : test.serial.skip)('and so it does in Firefox', async (t) => {
  const firefox = await openInFirefox(link);
  t.teardown(firefox.close);
  await assertPlays(t, firefox);
});

test.serial(
  'a corrected label and changed audio show without a reload, and no other clip is scored again',
  async (t) => {
    await go({ tab: 'Clips', clip: 'clip 100.wav', clipText: 'clip 100.' });
    const shown = await viewer('clip 100.wav');
    await list().locator('.totals').waitFor();
    const files = () =>
      readdirSync(join(cache, 'clip-scores')).map((name) => statSync(join(cache, 'clip-scores', name)).ino);
    const before = files();
    const others = readFileSync(made.labels, 'utf8').replace(/^clip 100\.wav.*\n/gm, '');
    writeFileSync(made.labels, `${others}clip 100.wav\t0.125\t0.5\tOwl\n`);
    const truth = () => shown.locator('.lane .truth').evaluateAll((all) => all.map(({ title }) => title));
    await becomes(truth, ['miss: 0.125 s to 0.500 s']);
    await rows().filter({ hasText: 'Owl' }).getByText('1 missed').waitFor();
    t.deepEqual(
      before.filter((file) => !files().includes(file)),
      [],
    );

    const picture = await shown.locator('img').getAttribute('src');
    copyFileSync(join(made.audio, 'clip 101.wav'), join(made.audio, 'clip 100.wav'));
    await until(async () => (await shown.locator('img').getAttribute('src')) !== picture, 'the new audio');
  },
);

test.serial('a clip that has gone says so, and no name leads out of the split', async (t) => {
  await go({ tab: 'Clips', clip: '0.wav', clipText: 'clip 20', clipSort: 'by name' });
  await becomes(async () => (await names()).slice(0, 2), ['clip 20.wav', 'clip 120.wav']);
  const release = await withheld(/report/);
  rmSync(join(made.audio, 'clip 20.wav'));
  await rows().first().click();
  await page.getByRole('alert').getByText('the test split has no clip “clip 20.wav”').waitFor();
  t.is(await page.locator('.viewer').count(), 0);
  await rows().nth(1).click();
  await viewer('clip 120.wav');
  await release();
  await becomes(async () => (await names())[0], 'clip 120.wav');

  const trained = '../../train/synthetic21_train/soundscapes/0.wav';
  t.true(statSync(join(made.audio, trained)).isFile());
  for (const name of [trained, join(made.audio, '0.wav'), '0']) {
    const query = new URLSearchParams({ name });
    t.regex((await api(`test/clip?${query}`)).problem, /has no clip/);
    t.regex((await api(`test/audio?${query}`)).error, /has no clip/);
  }
  t.true(page.faults.splice(0).every((fault) => /404/.test(fault)));
});

test.serial('a damaged clip, a missing model and missing data get plain messages, until they are back', async (t) => {
  writeFileSync(join(made.audio, 'clip 30.wav'), 'no audio');
  await go({ tab: 'Clips', clip: 'clip 30.wav', clipText: 'clip 30.' });
  await page.getByRole('alert').getByText('cannot read the audio').waitFor();
  await rows().getByText('left out').waitFor();

  await go({ tab: 'Clips', clip: '0.wav' });
  const missing = [
    [made.sweep.best.model, /^the model is no longer at/],
    [made.data, /^the data set is no longer at/],
    [made.labels, /validation\.tsv is missing/],
  ];
  for (const [path, message] of missing) {
    await viewer('0.wav');
    const aside = join(dirname(path), 'aside');
    renameSync(path, aside);
    await page.getByRole('alert').getByText(message).first().waitFor();
    await page.locator('.viewer').waitFor({ state: 'detached' });
    t.notRegex(await page.locator('main').innerText(), /ENOENT/);
    renameSync(aside, path);
  }
  await viewer('0.wav');
});
