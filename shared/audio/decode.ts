import koffi from 'koffi';
import { InputError } from '../errors.js';
import { audioLibraries } from '../native/audio.js';

const sndfile = koffi.load(audioLibraries.path('lib/libsndfile.so.1'));
const soxr = koffi.load(audioLibraries.path('lib/libsoxr.so.0'));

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
const resampleOnce = soxr.func(
  'const char *soxr_oneshot(double from, double to, uint32_t channels, const float *input, size_t length, size_t *read,' +
    'float *output, size_t room, size_t *written, const void *io, const void *quality, const void *runtime)',
);

export const audioVersions = (): string =>
  [sndfile.func('const char *sf_version_string()')(), soxr.func('const char *soxr_version()')()].join(', ');

const SFM_READ = 0x10;
const BLOCK_SAMPLES = 2 ** 18;
const MAX_SECONDS = 3600;

/** The mean of the channels, at the file's own rate. Reads to the end, since a header may not give the length. */
function readMono(path: string): { samples: Float32Array; sampleRate: number } {
  const refuse = (cause: string): InputError => new InputError(`cannot read the audio in ${path}: ${cause}`);
  const info = { samplerate: 0, channels: 0 };
  const file = open(path, SFM_READ, info);
  if (!file) throw refuse(errorText(null));
  try {
    const { samplerate: sampleRate, channels } = info;
    const block = new Float32Array(BLOCK_SAMPLES);
    let samples = new Float32Array(BLOCK_SAMPLES);
    let length = 0;
    for (;;) {
      const count = Number(readFrames(file, block, Math.floor(block.length / channels)));
      if (errorCode(file) !== 0) throw refuse(errorText(file));
      if (count === 0) break;
      if (length + count > MAX_SECONDS * sampleRate) throw refuse('it is longer than the limit of an hour');
      if (length + count > samples.length) {
        const larger = new Float32Array(2 * samples.length);
        larger.set(samples);
        samples = larger;
      }
      for (let frame = 0; frame < count; frame++) {
        let sum = 0;
        for (let channel = 0; channel < channels; channel++) sum += block[frame * channels + channel];
        if (!Number.isFinite(sum)) throw refuse(`sample ${length} is not a finite number`);
        samples[length++] = sum / channels;
      }
    }
    if (length === 0) throw refuse('it holds no samples');
    return { samples: samples.subarray(0, length), sampleRate };
  } finally {
    close(file);
  }
}

/** Mono audio at `sampleRate`. libsoxr's default quality is the one that librosa asks for. */
export function decodeAudio(path: string, sampleRate: number): Float32Array {
  const source = readMono(path);
  if (source.sampleRate === sampleRate) return source.samples;
  const { length } = source.samples;
  const output = new Float32Array(Math.ceil((length * sampleRate) / source.sampleRate));
  const input = [source.samples, length, null];
  const failure = resampleOnce(
    source.sampleRate,
    sampleRate,
    1,
    ...input,
    output,
    output.length,
    null,
    null,
    null,
    null,
  );
  if (failure) throw new InputError(`cannot resample ${path} from ${source.sampleRate} Hz: ${failure}`);
  return output;
}
