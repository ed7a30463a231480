import { appendFileSync, copyFileSync, mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import test from 'ava';
import { stepsPerEpoch } from '../../dist/coordinator/run/planner.js';
import { readDataset, SETS } from '../../dist/shared/data/desed.js';
import { splitWeak } from '../../dist/shared/data/weak-split.js';
import { readTable } from '../../dist/shared/tables/table.js';
import { tinyData } from '../helpers/cli.js';
import { reference, referenceTest } from '../helpers/files.js';

test("the weak split is the one that NumPy's RandomState(42) gives", (t) => {
  const rows = (count) => Array.from({ length: count }, (_, index) => index);
  t.deepEqual(splitWeak(rows(20)).heldOut, [6, 14]);
  const { training, heldOut } = splitWeak(rows(1578));
  t.deepEqual([training.length, heldOut.length], [1420, 158]);
  t.is(
    heldOut.reduce((sum, row) => sum + row),
    123274,
  );
});

test('classes come from the tables, and clips without audio are counted and left out', (t) => {
  const root = tinyData();
  rmSync(join(root, 'audio', SETS.weak, '0.wav'));
  appendFileSync(join(root, 'metadata', `${SETS.weak}.tsv`), '../unlabel_in_domain/1.wav\tHum\n');
  writeFileSync(join(root, 'audio', SETS.unlabelled, '._0.wav'), '');
  const { classes, weak, weakHeldOut, unlabelled, notes } = readDataset(root);
  t.deepEqual(classes, ['Beep', 'Hiss', 'Hum', 'Siren']);
  t.deepEqual([weak.length + weakHeldOut.length, unlabelled.length], [19, 36]);
  t.regex(notes.join(), /^2 of the 21 listed clips are not in .*weak, such as 0\.wav$/);
});

test('the dcase_synth layout and _16k folders are found', (t) => {
  const root = tinyData();
  for (const path of ['audio/train/synthetic21_train', 'metadata/train/synthetic21_train']) {
    mkdirSync(dirname(join(root, 'dcase_synth', path)), { recursive: true });
    renameSync(join(root, path), join(root, 'dcase_synth', path));
  }
  renameSync(join(root, 'audio', SETS.weak), join(root, 'audio', `${SETS.weak}_16k`));
  const { strong, weak } = readDataset(root);
  t.deepEqual([strong.length, weak.length], [18, 18]);
});

test('a class spelt in two ways is refused', (t) => {
  const root = tinyData();
  appendFileSync(join(root, 'metadata', `${SETS.test}.tsv`), '0.wav\t0.1\t0.2\tbeep\n');
  t.throws(() => readDataset(root), { message: /both "Beep" and "beep"/ });
});

referenceTest("DESED's real tables give its classes and 236 steps an epoch", (t) => {
  const root = tinyData();
  const real = {
    strong: 'legacy/validation_with_overlaps',
    weak: SETS.weak,
    unlabelled: SETS.unlabelled,
    tuning: 'eval/public',
    test: SETS.test,
  };
  for (const [kind, table] of Object.entries(real)) {
    const path = reference('desed-metadata', `${table}.tsv`);
    copyFileSync(path, join(root, 'metadata', `${SETS[kind]}.tsv`));
    readTable(path, ['filename'], (row) => writeFileSync(join(root, 'audio', SETS[kind], row.text('filename')), ''));
  }
  const data = readDataset(root);
  t.is(
    data.classes.join(),
    'Alarm_bell_ringing,Blender,Cat,Dishes,Dog,Electric_shaver_toothbrush,Frying,Running_water,Speech,Vacuum_cleaner',
  );
  t.deepEqual([data.weak.length, data.test.clips.length, data.tuning.clips.length, data.notes], [1420, 1168, 692, []]);
  t.is(stepsPerEpoch({ batch: { strong: 1, weak: 6, unlabelled: 12 } }, data), 236);
});
