import test from 'ava';
import fc from 'fast-check';
import { loadRecipe } from '../../../dist/shared/recipe/load.js';
import { derivationsOf, derive } from '../../../dist/shared/training/averages.js';
import { bytesOf } from '../../../dist/shared/util/vectors.js';
import { randomTensor } from '../../helpers/numbers.js';

const spec = { recipe: loadRecipe('baseline'), classCount: 3, priorSteps: 0, stepsPerEpoch: 10 };
const LENGTH = 400;
const random = (seed) => randomTensor(seed, [LENGTH]).data;

test('a derived teacher has the bits of the real one, wherever that differs from the estimate', (t) => {
  const oddity = fc.tuple(fc.nat(LENGTH - 1), fc.oneof(fc.float({ noNaN: true }), fc.constantFrom(0, -0)));
  const property = fc.property(fc.integer({ min: 1, max: 5000 }), fc.array(oddity, { maxLength: 20 }), (step, odd) => {
    const before = { student: random(step).fill(0, 0, 200), teacher: random(step + 1).fill(0, 0, 200) };
    const share = Math.fround(Math.max(1 / (step + 1), 0.001));
    const teacher = before.teacher.map((last, at) => last + Math.fround(before.student[at] - last) * share);
    for (const [at, value] of odd) teacher[at] = value;
    const [derivation] = derivationsOf(spec, step, before, { student: random(0), teacher });
    t.true(derivation.corrections.length <= 8 * odd.length);
    t.deepEqual(bytesOf(derive(before.teacher, before.student, derivation)), bytesOf(teacher));
  });
  fc.assert(property, { seed: 1, numRuns: 100 });
});

test('a teacher that is nothing like its estimate is sent whole', (t) => {
  const [before, after] = [1, 3].map((seed) => ({ student: random(seed), teacher: random(seed + 1) }));
  t.deepEqual(derivationsOf(spec, 5, before, after), []);
});
