import test from 'ava';
import fc from 'fast-check';
import { alarmsOf } from '../../../dist/shared/metrics/alarms.js';
import { prepareTruth } from '../../../dist/shared/metrics/truth.js';
import { verdictsOf } from '../../../dist/shared/metrics/verdicts.js';
import { union } from '../../../dist/shared/tables/spans.js';

const LABELS = ['Cat', 'Dog', 'Owl'];
const span = (onset, offset) => ({ onset, offset });
const truthOf = (events, coverage) =>
  prepareTruth(
    { events: new Map([['a', events]]), durations: new Map([['a', 30]]), coverage: new Map([['a', coverage]]) },
    ['a'],
    LABELS,
  );

test('a false alarm names the classes that sound during it', (t) => {
  const events = [
    { label: 'Cat', ...span(1, 2) },
    { label: 'Cat', ...span(20, 21) },
    { label: 'Dog', ...span(5, 8) },
    { label: 'Owl', ...span(6.9, 9) },
  ];
  const [clip] = truthOf(events, { reviewed: [span(0, 25)] }).clips;
  t.deepEqual(verdictsOf(clip, 0, [span(1, 2.2), span(5, 7), span(12, 13), span(26, 28)]), {
    found: [span(1, 2)],
    missed: [span(20, 21)],
    right: [span(1, 2.2)],
    falseAlarms: [
      { ...span(5, 7), during: [1] },
      { ...span(12, 13), during: [] },
    ],
  });
});

test('the verdicts add up to the counts of precision and recall', (t) => {
  const spans = fc
    .tuple(fc.nat(310), fc.integer({ min: 1, max: 50 }))
    .map(([onset, length]) => span(onset / 10, (onset + length) / 10));
  const event = fc.tuple(spans, fc.constantFrom(...LABELS)).map(([own, label]) => ({ ...own, label }));
  const holds = (events, detected, reviewed) => {
    const truth = truthOf([{ label: 'Cat', ...span(0, 1) }, ...events], { reviewed: [span(0, 1), ...reviewed] });
    const detections = union(detected);
    for (const classIndex of LABELS.keys()) {
      const { found, right, falseAlarms } = verdictsOf(truth.clips[0], classIndex, detections);
      t.like(alarmsOf(truth, classIndex, [detections]), {
        found: found.length,
        falseAlarms: falseAlarms.length,
        detections: right.length + falseAlarms.length,
      });
    }
  };
  fc.assert(fc.property(fc.array(event), fc.array(spans), fc.array(spans), holds), { seed: 17, numRuns: 200 });
});
