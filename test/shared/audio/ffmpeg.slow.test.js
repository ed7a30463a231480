import { execFileSync } from 'node:child_process';
import { copyFileSync, readdirSync, readFileSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import test from 'ava';
import { decodeAudio, seekAudio, streamAudio } from '../../../dist/shared/audio/decode.js';
import { wavFile } from '../../../dist/shared/data/synthetic.js';
import { ffmpegProgram } from '../../../dist/shared/native/ffmpeg.js';
import { InputError } from '../../../dist/shared/util/errors.js';
import { joinFloats } from '../../../dist/shared/util/vectors.js';
import { childrenOf, until } from '../../helpers/cli.js';
import { scratch } from '../../helpers/files.js';
import { randomTensor } from '../../helpers/numbers.js';

const RATE = 16000;
const folder = scratch();
/** Six seconds, with loud noise in the first so that an MP3 file's length is guessed too short, and a tone from 3 to 5 s. */
const SOUND = randomTensor(1, [6 * RATE], -1, 1).data.map((noise, at) =>
  at < RATE ? 0.1 * noise : at >= 3 * RATE && at < 5 * RATE ? 0.5 * Math.sin(at / 3) : 0,
);
const WAV = Buffer.from(wavFile(SOUND, RATE));

function saved(name, ...parts) {
  writeFileSync(join(folder, name), Buffer.concat(parts.map((part) => Buffer.from(part))));
  return join(folder, name);
}

const plain = saved('plain.wav', WAV);

function converted(name, options = '') {
  const path = join(folder, name);
  execFileSync(ffmpegProgram(), ['-v', 'error', '-y', '-i', plain, ...options.split(' ').filter(Boolean), path]);
  return path;
}

function heardIn(path) {
  let file;
  const blocks = Array.from(
    streamAudio(path, RATE, (opened) => (file = opened)),
    (block) => block.slice(),
  );
  return { samples: joinFloats(blocks), notes: file.notes.join('\n'), isCutShort: file.isCutShort };
}

/** Encoders add up to a few frames at either end. */
function assertTone(t, samples, seconds = 6) {
  const isLoud = (sample) => Math.abs(sample) > 0.3;
  const times = [samples.findIndex(isLoud), samples.findLastIndex(isLoud), samples.length].map((at) => at / RATE);
  t.true(
    [3, seconds - 1, seconds].every((time, at) => Math.abs(times[at] - time) < 0.2),
    times.join(),
  );
}

const PICTURE = '-f lavfi -i color=s=16x16:r=1:d=6 -c:v mpeg4';

for (const [name, options] of Object.entries({
  'phone.m4a': '',
  'browser.webm': '-c:a libopus',
  'video.mp4': `${PICTURE} -ac 2`,
  'video.avi': `${PICTURE} -c:a pcm_s16le`,
  'camera.mts': `${PICTURE} -c:a ac3 -ar 48000`,
  'stream.aac': '',
  'dictation.wma': '-b:a 64k',
  'lossless.wv': '',
  'long-integers.wav': '-c:a pcm_s64le',
})) {
  test(`${name} is read whole`, (t) => {
    const { samples, notes } = heardIn(converted(name, options));
    assertTone(t, samples);
    t.is(notes, '');
  });
}

test('a WAV file whose recorder did not finish its header gives every sample once, and a note', (t) => {
  for (const length of [0, 8000, 100_000]) {
    const bytes = Buffer.from(WAV);
    bytes.writeUInt32LE(length + 36, 4);
    bytes.writeUInt32LE(length, 40);
    // The power may fail in the middle of a sample.
    const { samples, notes } = heardIn(saved('stale.wav', bytes, [7]));
    t.deepEqual(samples, decodeAudio(plain, RATE));
    t.regex(notes, /stale\.wav goes on past the [\d.]+ s that its header gives/);
  }
});

test('an MP3 file without a length is read whole, and so are joined files', (t) => {
  const { samples, notes } = heardIn(converted('no-length.mp3', '-ar 44100 -q:a 4 -write_xing 0'));
  assertTone(t, samples);
  t.regex(notes, /goes on past/);
  for (const name of ['part.mp3', 'part.ogg', 'part.opus']) {
    const [first, second] = [1, 2].map(() => readFileSync(converted(name)));
    assertTone(t, heardIn(saved(`joined-${name}`, first, second)).samples, 12);
  }
});

test('a download that broke off is known to be cut short, and what has no audio is refused with the cause', (t) => {
  for (const path of [converted('cut.m4a', '-movflags faststart'), converted('cut.mka', '-c:a flac')]) {
    truncateSync(path, Math.floor(0.8 * statSync(path).size));
    t.true(heardIn(path).isCutShort, path);
    t.throws(() => decodeAudio(path, RATE), { instanceOf: InputError, message: /cut short/ });
  }
  const unfinished = converted('unfinished.m4a');
  truncateSync(unfinished, 5000);
  t.throws(() => heardIn(unfinished), {
    instanceOf: InputError,
    message: /unfinished\.m4a: FFmpeg: moov atom not found/,
  });
  t.throws(() => heardIn(converted('mute.mp4', `${PICTURE} -an`)), { message: /mute\.mp4: it has no audio track/ });
});

test('a name is only a name, and a playlist is not followed', (t) => {
  const source = converted('source.m4a');
  for (const name of ['-i.m4a', 'concat:a|b.m4a', 'take %03d.m4a', 'list.m3u8']) {
    copyFileSync(source, join(folder, name));
    assertTone(t, heardIn(join(folder, name)).samples);
  }
  const playlists = [
    `#EXTM3U\n#EXT-X-TARGETDURATION:6\n#EXTINF:6,\n${source}\n#EXT-X-ENDLIST\n`,
    `ffconcat version 1.0\nfile ${source}\n`,
  ];
  for (const playlist of playlists) {
    // FFmpeg looks past an ID3 tag to guess the format.
    for (const tag of ['', 'ID3\x03\0\0\0\0\0\x04\0\0\0\0']) {
      t.throws(() => heardIn(saved('playlist.m4a', tag, playlist, '\n'.repeat(600))), { instanceOf: InputError });
    }
  }
});

test.serial('a reader that stops early, or waits, leaves no process or open file behind', async (t) => {
  const path = converted('paused.m4a');
  const blocks = streamAudio(path, RATE, () => {});
  let length = 0;
  for (const block of blocks) {
    length += block.length;
    await setTimeout(20);
  }
  t.true(length >= 6 * RATE);
  const open = readdirSync('/proc/self/fd').length;
  for (const block of streamAudio(path, RATE, () => {})) if (block.length > 0) break;
  await until(() => childrenOf(process.pid, /^/).length === 0, 'FFmpeg to end');
  t.is(readdirSync('/proc/self/fd').length, open);
});

test.serial('a stretch of a compressed file is sought to its time', (t) => {
  for (const name of ['sought.m4a', 'sought.mp3', 'sought.ogg', 'sought.webm']) {
    const samples = seekAudio(converted(name), RATE, { onset: 4.5, offset: 5.5 });
    t.is(samples.length, RATE, name);
    t.true(Math.abs(samples.findLastIndex((sample) => Math.abs(sample) > 0.3) / RATE - 0.5) < 0.1, name);
  }
});
