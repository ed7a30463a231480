import test from 'ava';
import fc from 'fast-check';
import { Background } from '../../../dist/coordinator/dashboard/background.js';
import { marksIn, pooled } from '../../../dist/coordinator/dashboard/clip-columns.js';
import { listed } from '../../../dist/coordinator/dashboard/page/clip-rows.js';
import * as time from '../../../dist/coordinator/dashboard/page/clip-time.js';
import { matcher } from '../../../dist/coordinator/dashboard/page/matching.js';
import { InputError } from '../../../dist/shared/util/errors.js';

const SEEDED = { seed: 17, numRuns: 200 };
const share = fc.integer({ min: 0, max: 10_000 }).map((part) => part / 10_000);
const views = fc
  .tuple(fc.constantFrom(0.05, 1, 10, 59.9, 600, 36_000), share, fc.integer({ min: 0, max: 24 }))
  .map(([seconds, anchor, halvings]) => {
    const clip = { seconds, frameSeconds: 0.064 };
    return { clip, view: time.zoomed({ onset: 0, offset: seconds }, 2 ** -halvings, anchor, clip) };
  });

test('a view lies within its clip, is at least a frame long, and comes back from the address', (t) => {
  const holds = ({ clip, view }) => {
    t.true(view.onset >= 0 && view.offset <= clip.seconds + 1e-9);
    t.true(time.lengthOf(view) > Math.min(clip.seconds, clip.frameSeconds) - 1e-9);
    const back = time.zoomFrom(time.zoomText(view, clip), clip);
    t.true(Math.abs(back.onset - view.onset) < 2e-4 && Math.abs(back.offset - view.offset) < 2e-4);
  };
  fc.assert(fc.property(views, holds), SEEDED);
  for (const text of ['', 'x', '5-2', '3', '1-Infinity', '0-99']) {
    t.deepEqual(time.zoomFrom(text, { seconds: 10, frameSeconds: 0.064 }), { onset: 0, offset: 10 });
  }
});

test('no two ticks read the same, and a time keeps its milliseconds', (t) => {
  const holds = ({ clip, view }) => {
    const texts = time.timeTicks(view, clip.seconds, 12).map(([, text]) => text);
    t.true(texts.length >= 3 && texts.length <= 13);
    t.is(new Set(texts).size, texts.length);
  };
  fc.assert(fc.property(views, holds), SEEDED);
  t.is(time.spanText({ onset: 452.032, offset: 452.48 }, 600), '7:32.032 to 7:32.480');
  t.is(time.timeText(3599.9996, 7200), '1:00:00.000');
});

test('few columns cover the view, each with the highest of its rows', async (t) => {
  const holds = async (count, from, length, columns) => {
    const values = Float32Array.from({ length: 2 * count }, (_, at) => (at * 7919) % 10_007);
    const read = (first, rows) => values.subarray(2 * first, 2 * (first + rows));
    const span = { onset: Math.floor(from * (count - 1)), offset: 0 };
    span.offset = span.onset + Math.max(1, length * (count - span.onset));
    const shown = await pooled({ count, width: 2, start: 0, seconds: 1, read }, span, columns);
    t.true(shown.count <= columns + 1);
    t.true(shown.start <= span.onset && shown.start + shown.count * shown.seconds >= span.offset);
    const highest = (_, at) =>
      read(shown.start + (at >> 1) * shown.seconds, shown.seconds).reduce(
        (most, value, place) => (place % 2 === at % 2 ? Math.max(most, value) : most),
        0,
      );
    t.deepEqual(shown.values, shown.values.map(highest));
  };
  const sizes = [fc.integer({ min: 1, max: 30_000 }), share, share, fc.integer({ min: 1, max: 100 })];
  await fc.assert(fc.asyncProperty(...sizes, holds), { ...SEEDED, numRuns: 60 });
});

test('marks that are too close are joined, and none is lost', (t) => {
  const spans = Array.from({ length: 10_000 }, (_, at) => ({ onset: at, offset: at + 0.5 }));
  const marks = marksIn('miss', spans, { onset: 1000.25, offset: 9000 }, 100);
  t.is(marks.length, 80);
  t.true(marks.every(({ count }) => count === 100));
  t.is(marksIn('miss', spans, { onset: 10, offset: 20 }, 0.1).length, 10);
});

test('a filter minds neither case, accents nor spaces', (t) => {
  const texts = ['Straße_Café 12.wav', 'Running_water'];
  for (const filter of ['', ' ', 'STRASSE', 'cafe\u0301 ', 'water  running', 'runningwater', 'café12']) {
    t.true(matcher(filter)(texts), filter);
  }
  for (const filter of ['cafe dog', '13', 'wavrunning']) t.false(matcher(filter)(texts), filter);
});

test('clips are listed by the errors that are asked for', (t) => {
  const errors = (label, misses, falseAlarms, ...during) => ({ label, misses, falseAlarms, during });
  const clips = [
    { name: '10', labels: ['Dog'], errors: [] },
    { name: '9', labels: ['Dog'], errors: [errors('Dog', 1, 0), errors('Cat', 0, 2, 'Dog')] },
    { name: '8', labels: ['Cat'], errors: [errors('Cat', 2, 0)] },
    { name: '7', labels: [], errors: [errors('Cat', 0, 1)] },
  ];
  const names = (route) => listed(clips, route).map(({ name }) => name);
  t.deepEqual(names({}), ['9', '8', '7', '10']);
  t.deepEqual(names({ clipSort: 'by name' }), ['7', '8', '9', '10']);
  t.deepEqual(names({ clipShow: 'with misses' }), ['8', '9']);
  t.deepEqual(names({ clipClass: 'Dog' }), ['9', '10']);
  t.deepEqual(names({ clipClass: 'Dog', clipShow: 'with errors' }), ['9']);
  t.deepEqual(names({ clipClass: 'Cat', clipShow: 'with false alarms' }), ['9', '7']);
  t.deepEqual(names({ clipClass: 'Cat', clipDuring: 'Dog' }), ['9']);
  t.like(listed(clips, { clipClass: 'Cat', clipDuring: 'Dog' }), [{ falseAlarms: 1 }]);
});

test("work in the background is done once, and tried again only after a failure that is not the input's", async (t) => {
  const background = new Background();
  let runs = 0;
  const failing = (error) => async () => {
    runs++;
    throw error;
  };
  for (const round of [1, 2]) {
    t.deepEqual(await background.follow('good', async () => round), { value: 1 });
    const missing = new InputError("cannot read it: ENOENT: no such file or directory, open '/a/b.tsv'");
    t.deepEqual(await background.follow('missing', failing(missing)), { problem: '/a/b.tsv is missing' });
    await t.throwsAsync(background.follow('crash', failing(new Error('a crash'))), { message: 'a crash' });
  }
  t.is(runs, 3);
});
