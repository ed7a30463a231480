// A trained sweep whose test split then grows to DESED's size, with a long recording that is only partly reviewed.
import { appendFileSync, copyFileSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { SETS } from '../../../dist/shared/data/layout.js';
import { wavFile, writeSyntheticDataset } from '../../../dist/shared/data/synthetic.js';
import { Random } from '../../../dist/shared/util/random.js';
import { json, TINY } from '../../helpers/cli.js';
import { scratch } from '../../helpers/files.js';

export const RATE = 16_000;
export const [CLIPS, LONG, LONG_SECONDS] = [1168, 'Forêt de nuit.wav', 3720];
/** Nobody has listened to this stretch of the long recording. */
export const UNREVIEWED = [1200, 2400];
const [SOURCES, HEADER_BYTES] = [40, 44];

export async function trainedSweep() {
  const [data, out] = [scratch(), scratch()];
  writeSyntheticDataset(data, { strong: 90, weak: 0, unlabelled: 0, tuning: SOURCES, test: 8 }, 1);
  const setOf = (kind) => ({ audio: `audio/${SETS[kind]}`, labels: `metadata/${SETS[kind]}.tsv` });
  const [labels, reviewed, audio] = [setOf('test').labels, 'reviewed.csv', setOf('test').audio].map((path) =>
    join(data, path),
  );
  const first = Array.from({ length: 8 }, (_, index) => `${index}.wav,0,1\n`);
  writeFileSync(reviewed, `filename,start,end\n${first.join('')}`);
  // Without a tuning split, one is taken out of the strong clips.
  const description = { format: 2, strong: setOf('strong'), test: { ...setOf('test'), reviewed: 'reviewed.csv' } };
  writeFileSync(join(data, 'dataset.yaml'), JSON.stringify(description));
  const file = join(scratch(), 'sweep.yaml');
  const space = { learningRate: { values: [0.03, 0.003] } };
  writeFileSync(file, JSON.stringify({ recipe: TINY, set: { epochs: 10 }, objective: 'f1', space }));
  const sweep = await json(['sweep', file, '--data', data, '--out', out, '--no-dashboard']);

  // The synthetic tuning set is in no split, and gives the sounds.
  const rows = readFileSync(join(data, setOf('tuning').labels), 'utf8')
    .split('\n')
    .map((line) => line.split('\t'));
  const pathOf = (source) => join(data, setOf('tuning').audio, `${source}.wav`);
  const labelled = (source, name, start) =>
    rows
      .filter(([file]) => file === `${source}.wav`)
      .map(([, onset, offset, label]) => `${name}\t${start + Number(onset)}\t${start + Number(offset)}\t${label}\n`)
      .join('');
  mkdirSync(audio, { recursive: true });
  for (let index = 8; index < CLIPS - 1; index++) {
    const name = `clip ${index}.wav`;
    copyFileSync(pathOf(index % SOURCES), join(audio, name));
    // Some have another clip's labels, so that there is always something to get wrong.
    appendFileSync(labels, labelled((index + Number(index % 7 === 0)) % SOURCES, name, 0));
    appendFileSync(reviewed, `${name},0,1\n`);
  }

  const sounds = Array.from({ length: SOURCES }, (_, source) => readFileSync(pathOf(source)).subarray(HEADER_BYTES));
  const [long, random] = [wavFile(new Int8Array(LONG_SECONDS * RATE), RATE), new Random('long')];
  for (let second = 0; second < LONG_SECONDS; second++) {
    const source = random.below(SOURCES);
    sounds[source].copy(long, HEADER_BYTES + 2 * RATE * second);
    appendFileSync(labels, labelled(source, LONG, second));
  }
  writeFileSync(join(audio, LONG), long);
  appendFileSync(reviewed, `${LONG},0,${UNREVIEWED[0]}\n${LONG},${UNREVIEWED[1]},${LONG_SECONDS}\n`);
  const longSample = (at) => long.readInt16LE(HEADER_BYTES + 2 * at) / 2 ** 15;
  return { data, out, sweep, labels, audio, longSample };
}
