import { createHash } from 'node:crypto';
import { readdirSync, readFileSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { decodeAudio, seekAudio, streamClip } from '../../../dist/shared/audio/decode.js';
import { joinFloats } from '../../../dist/shared/util/vectors.js';
import { wavFile } from '../../../dist/shared/data/synthetic.js';
import { InputError } from '../../../dist/shared/util/errors.js';
import { reference, referenceTest, scratch } from '../../helpers/files.js';
import { assertClose, norm, randomTensor } from '../../helpers/numbers.js';
import { encoded } from '../data/encoder.js';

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

test('channels that cancel give the loudest, also after a silence, and unrelated ones their mean', (t) => {
  const sound = [...new Float32Array(40_000), ...tone(440, 16000)];
  for (const gains of [
    [1, -1],
    [-0.9, 1],
    [1, -0.5, -0.5],
  ]) {
    const path = saved(
      sound.flatMap((sample) => gains.map((gain) => gain * sample)),
      16000,
      gains.length,
    );
    const { samples, notes } = heardIn(path);
    assertClose(t, samples, Float32Array.from(sound), 1e-3);
    t.regex(notes.join(), /channels of .*clip\.wav cancel/);
  }
  const { data } = randomTensor(2, [80_000], -0.5, 0.5);
  const mean = Float32Array.from({ length: 40_000 }, (_, at) => (data[2 * at] + data[2 * at + 1]) / 2);
  assertClose(t, decodeAudio(saved(data, 16000, 2), 16000), mean, 1e-3);
});

test('floats at the scale of integers are scaled down, and a loud passage or a click is not', (t) => {
  const read = (samples) => heardIn(encoded(samples, 16000, 1, 0x010006));
  // It is silent at first, and then faint.
  const sound = Float32Array.from([
    ...new Float32Array(70_000),
    ...tone(440, 64000).map((x) => x / 5000),
    ...tone(440, 16000),
  ]);
  for (const bits of [16, 24, 32]) {
    const { samples, notes } = read(sound.map((sample) => sample * 2 ** (bits - 1)));
    t.deepEqual(samples, sound);
    t.regex(notes.join(), new RegExp(`scale of ${bits}-bit`));
  }
  for (const samples of [sound.map((sample) => 20 * sample), sound.with(80_000, 5000)]) {
    t.deepEqual(read(samples).samples, samples);
  }
});

test('a file without samples is refused by name', (t) => {
  t.throws(() => decodeAudio(saved([], 16000), 16000), {
    instanceOf: InputError,
    message: /clip\.wav: it holds no samples/,
  });
});

const FORMATS = {
  mp3: 0x230082,
  ogg: 0x200060,
  opus: 0x200064,
  flac: 0x170002,
  aiff: 0x020002,
  rf64: 0x220002,
  'A-law': 0x010011,
};

for (const [name, format] of Object.entries(FORMATS)) {
  test(`${name} in stereo at 48 kHz is read rightly, even in a file named .wav`, (t) => {
    const stereo = Float32Array.from([...tone(440, 48_000)].flatMap((sample) => [1.5 * sample, 0.5 * sample]));
    const decoded = decodeAudio(encoded(stereo, 48_000, 2, format), 16000);
    t.is(decoded.length, 16000);
    assertClose(t, middle(decoded), middle(tone(440, 16000)), 0.05);
  });
}

for (const [name, format] of Object.entries(FORMATS)) {
  test(`a download of ${name} that broke off is refused`, (t) => {
    const path = encoded(randomTensor(1, [240_000], -0.5, 0.5).data, 48_000, 1, format);
    truncateSync(path, statSync(path).size >> 1);
    t.throws(() => decodeAudio(path, 16000).length, {
      instanceOf: InputError,
      message: /clip\.wav: .*(cut short|lost sync)/,
    });
  });
}

test('an MP3 file is read whole, whatever is around it', (t) => {
  const loudStart = Float32Array.from({ length: 240_000 }, (_, at) => 0.4 * Math.sin(at < 20_000 ? at * at : at / 9));
  const path = encoded(loudStart, 48_000, 1, FORMATS.mp3, join(scratch(), 'clip.mp3'));
  const whole = readFileSync(path);
  const lengthOf = (...parts) => [writeFileSync(path, Buffer.concat(parts)), decodeAudio(path, 48_000).length][1];
  t.is(lengthOf(whole, Buffer.from('APETAGEX'), Buffer.alloc(9000)), 240_000);
  t.is(lengthOf(Buffer.alloc(100), whole), 240_000);
});

test('padding and tags after the audio of a WAV file are not taken for more of it', (t) => {
  const noise = (rate, format) => readFileSync(encoded(randomTensor(1, [2 * rate], -0.5, 0.5).data, rate, 1, format));
  function secondsOf(...parts) {
    const path = join(scratch(), 'joined.wav');
    writeFileSync(path, Buffer.concat(parts));
    return decodeAudio(path, 16000).length / 16000;
  }
  const wav = noise(16000, 0x010002);
  t.is(secondsOf(wav, Buffer.alloc(2 ** 17)), 2);
  for (const tag of ['ID3', 'id3 \0\0\x02\0']) t.is(secondsOf(wav, Buffer.from(tag), Buffer.alloc(2 ** 17, 0xc1)), 2);
});

test('samples without a header are not given a rate by their extension', (t) => {
  const path = join(scratch(), 'clip.au');
  writeFileSync(path, wavFile(tone(440, 44100), 44100).subarray(44));
  t.throws(() => decodeAudio(path, 16000), { instanceOf: InputError, message: /no header to give its rate/ });
});

test('a WAV file written to a pipe, which gives no length, is read whole', (t) => {
  const path = saved(tone(440, 16000), 16000);
  const bytes = readFileSync(path);
  for (const size of [4, 40]) bytes.writeUInt32LE(0xffffffff, size);
  writeFileSync(path, bytes);
  t.is(decodeAudio(path, 16000).length, 16000);
});

/** The rate, channels and mean of the channels, worked out from the bytes alone. */
function parseWav(bytes) {
  const order = bytes.toString('latin1', 0, 4) === 'RIFX' ? 'BE' : 'LE';
  const word = (at, size) => bytes[`readUInt${order}`](at, size);
  const [format, data] = ['fmt ', 'data'].map((chunk) => bytes.indexOf(chunk) + 8);
  const [channels, sampleRate] = [word(format + 2, 2), word(format + 4, 4)];
  const coding = word(format, 2) === 0xfffe ? word(format + 24, 4) : word(format, 2);
  const size = word(format + 12, 2) / channels;
  function sample(at) {
    if (coding === 3) return bytes[`read${size === 4 ? 'Float' : 'Double'}${order}`](at);
    if (coding === 1) {
      return size === 1 ? bytes[at] / 128 - 1 : bytes[`readInt${order}`](at, size) / 2 ** (8 * size - 1);
    }
    const muLaw = ~bytes[at];
    return ((muLaw & 0x80 ? -1 : 1) * (((((muLaw & 15) << 3) + 132) << ((muLaw >> 4) & 7)) - 132)) / 32768;
  }
  const samples = new Float32Array(Math.min(word(data - 4, 4), bytes.length - data) / size / channels);
  for (let at = 0; at < samples.length * channels; at++) {
    samples[Math.floor(at / channels)] += sample(data + at * size) / channels;
  }
  return { sampleRate, channels, samples, notes: [] };
}

function heardIn(path) {
  let heard;
  const blocks = Array.from(
    streamClip(path, undefined, (own) => (heard = own)),
    (block) => block.slice(),
  );
  return { sampleRate: heard.sampleRate, channels: heard.channels, notes: heard.notes, samples: joinFloats(blocks) };
}

const publicFiles = (pattern) =>
  readdirSync(reference('audio-formats'), { recursive: true })
    .filter((name) => pattern.test(name))
    .map((name) => reference('audio-formats', name));

referenceTest(
  'every public WAV file gives the rate, channels and samples in its bytes, if libsndfile reads it',
  (t) => {
    const paths = publicFiles(/\.wav$/);
    t.is(paths.length, 20);
    for (const path of paths) {
      if (path.endsWith('5S-64bit.wav')) continue;
      const [{ samples, ...format }, { samples: expected, ...expectedFormat }] = [
        heardIn(path),
        parseWav(readFileSync(path)),
      ];
      t.deepEqual({ ...format, length: samples.length }, { ...expectedFormat, length: expected.length }, path);
      t.true(
        samples.every((sample, at) => Math.abs(sample - expected[at]) < 1e-6),
        path,
      );
    }
  },
);

referenceTest(
  "every public FLAC file has its header's rate, channels and length, and the mono one its checksum",
  (t) => {
    const paths = publicFiles(/\.flac$/);
    t.is(paths.length, 8);
    for (const path of paths) {
      const [header, { sampleRate, channels, samples }] = [readFileSync(path), heardIn(path)];
      const stated = [
        header.readUIntBE(18, 3) >> 4,
        ((header[20] >> 1) & 7) + 1,
        header.readUInt32BE(22) || samples.length,
      ];
      t.deepEqual([sampleRate, channels, samples.length], stated, path);
      t.true(samples.length > sampleRate && norm(samples) > 1);
      if (channels > 1) continue;
      const checksum = createHash('md5').update(Int16Array.from(samples, (sample) => 32768 * sample));
      t.is(checksum.digest('hex'), header.toString('hex', 26, 42));
    }
  },
);

test('a stretch that is sought is the one that decoding from the start gives, also at the end and past it', (t) => {
  const samples = randomTensor(3, [6 * 44_100], -0.5, 0.5).data;
  for (const path of [saved(samples, 44_100), encoded(samples, 44_100, 1, 0x170002)]) {
    for (const onset of [0, 0.5, 3.25, 5.5]) {
      const span = { onset, offset: onset + 1 };
      assertClose(t, seekAudio(path, 16000, span), decodeAudio(path, 16000, span), 1e-5);
    }
    t.is(seekAudio(path, 16000, { onset: 20, offset: 21 }).length, 0);
  }
});
