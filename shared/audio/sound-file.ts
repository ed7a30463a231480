// Reads whatever libsndfile does, a block at a time.
import { statSync } from 'node:fs';
import koffi from 'koffi';
import { InputError, messageOf } from '../errors.js';
import { audioLibraries } from '../native/audio.js';

const sndfile = koffi.load(audioLibraries.path('lib/libsndfile.so.1'));

koffi.struct('SF_INFO', {
  frames: 'int64',
  samplerate: 'int',
  channels: 'int',
  format: 'int',
  sections: 'int',
  seekable: 'int',
});
const open = sndfile.func('void *sf_open(const char *path, int mode, _Out_ SF_INFO *info)');
const readFrames = sndfile.func('int64 sf_readf_float(void *file, float *frames, int64 count)');
const errorCode = sndfile.func('int sf_error(void *file)');
const errorText = sndfile.func('const char *sf_strerror(void *file)');
const close = sndfile.func('int sf_close(void *file)');
export const sndfileVersion: () => string = sndfile.func('const char *sf_version_string()');

const SFM_READ = 0x10;
const [CONTAINER_MASK, HEADERLESS] = [0x0fff0000, 0x040000];
/** Small enough to stay in the processor's cache from decoding to resampling. */
const BLOCK_SAMPLES = 2 ** 15;

export const unreadable = (path: string, cause: string): InputError =>
  new InputError(`cannot read the audio in ${path}: ${cause}`);

/** In place: the means come to lie at the block's start. */
function mixDown(block: Float32Array, frames: number, channels: number): void {
  if (channels === 2) {
    for (let frame = 0; frame < frames; frame++) block[frame] = (block[2 * frame] + block[2 * frame + 1]) / 2;
    return;
  }
  for (let frame = 0; frame < frames; frame++) {
    let sum = 0;
    for (let channel = 0; channel < channels; channel++) sum += block[frame * channels + channel];
    block[frame] = sum / channels;
  }
}

function firstNotFinite(samples: Float32Array): number {
  for (let index = 0; index < samples.length; index++) if (!Number.isFinite(samples[index])) return index;
  return -1;
}

export class SoundFile {
  readonly sampleRate: number;
  readonly channels: number;
  private readonly file: unknown;

  constructor(private readonly path: string) {
    try {
      statSync(path);
    } catch (error) {
      throw unreadable(path, messageOf(error));
    }
    const info = { samplerate: 0, channels: 0, format: 0 };
    this.file = open(path, SFM_READ, info);
    if (!this.file) throw unreadable(path, errorText(null));
    // Where it knows no header, libsndfile takes some extensions to mean 8 kHz mono.
    if ((info.format & CONTAINER_MASK) === HEADERLESS) {
      this.close();
      throw unreadable(path, 'it has no header to give its rate and channels');
    }
    this.sampleRate = info.samplerate;
    this.channels = info.channels;
  }

  /** The mean of the channels, to the end, since a header may not give the length. Each block overwrites the last. */
  *monoBlocks(): Generator<Float32Array> {
    const { file, path, channels } = this;
    const block = new Float32Array(BLOCK_SAMPLES);
    let length = 0;
    for (;;) {
      const count = Number(readFrames(file, block, Math.floor(block.length / channels)));
      if (errorCode(file) !== 0) throw unreadable(path, errorText(file));
      if (count === 0) break;
      if (channels > 1) mixDown(block, count, channels);
      const bad = firstNotFinite(block.subarray(0, count));
      if (bad >= 0) throw unreadable(path, `sample ${length + bad} is not a finite number`);
      length += count;
      yield block.subarray(0, count);
    }
    if (length === 0) throw unreadable(path, 'it holds no samples');
  }

  close(): void {
    close(this.file);
  }
}
