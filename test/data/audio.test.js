import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { decodeAudio } from '../../dist/shared/audio/decode.js';
import { wavFile } from '../../dist/shared/data/synthetic.js';
import { InputError } from '../../dist/shared/errors.js';
import { reference, referenceTest, scratch } from '../helpers/files.js';
import { assertClose, norm } from '../helpers/numbers.js';

const tone = (hertz, rate) =>
  Float32Array.from({ length: rate }, (_, at) => 0.5 * Math.sin((2 * Math.PI * hertz * at) / rate));
const middle = (samples) => samples.subarray(1000, -1000);

function saved(...wav) {
  const path = join(scratch(), 'clip.wav');
  writeFileSync(path, wavFile(...wav));
  return path;
}

for (const rate of [8000, 16000, 22050, 44100, 48000]) {
  test(`a tone at ${rate} Hz keeps its pitch, phase and length`, (t) => {
    const decoded = decodeAudio(saved(tone(440, rate), rate), 16000);
    t.is(decoded.length, 16000);
    assertClose(t, middle(decoded), middle(tone(440, 16000)), 1e-3);
  });
}

test('what the new rate cannot hold is filtered out, not folded back', (t) => {
  t.true(norm(middle(decodeAudio(saved(tone(10_000, 44100), 44100), 16000))) < 0.01);
});

test('channels are averaged, over several blocks', (t) => {
  const interleaved = Float32Array.from({ length: 900_000 }, (_, at) => [0.6, 0, -0.3][at % 3]);
  assertClose(t, decodeAudio(saved(interleaved, 16000, 3), 16000), new Float32Array(300_000).fill(0.1), 1e-3);
});

test('a file without samples is refused by name', (t) => {
  t.throws(() => decodeAudio(saved([], 16000), 16000), {
    instanceOf: InputError,
    message: /clip\.wav: it holds no samples/,
  });
});

referenceTest('one sound at five depths decodes alike, and public FLAC files decode', (t) => {
  const decodeAll = (folder, pattern) =>
    readdirSync(reference('audio-formats', folder))
      .filter((name) => pattern.test(name))
      .map((name) => decodeAudio(reference('audio-formats', folder, name), 16000));
  const plucks = decodeAll('cpython', /\.wav$/);
  t.is(plucks.length, 5);
  for (const pluck of plucks) assertClose(t, pluck, plucks[0], 0.05);
  for (const samples of decodeAll('flac', /\.flac$/)) t.true(samples.length > 16000 && norm(samples) > 1);
});
