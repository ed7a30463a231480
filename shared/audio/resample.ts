import koffi from 'koffi';
import { audioLibraries } from '../native/audio.js';

const soxr = koffi.load(audioLibraries.path('lib/libsoxr.so.0'));

const create = soxr.func(
  'void *soxr_create(double from, double to, uint32_t channels, void *error, void *io, void *quality, void *runtime)',
);
const convert = soxr.func(
  'const char *soxr_process(void *resampler, const float *input, size_t length, _Out_ size_t *read,' +
    'float *output, size_t room, _Out_ size_t *written)',
);
const destroy = soxr.func('void soxr_delete(void *resampler)');
export const soxrVersion: () => string = soxr.func('const char *soxr_version()');

const BLOCK_SAMPLES = 2 ** 15;

/** Each block overwrites the last. The quality, libsoxr's default, and the length, rounded up, are librosa's. */
export function* resampled(blocks: Iterable<Float32Array>, from: number, to: number): Generator<Float32Array> {
  const resampler = create(from, to, 1, null, null, null, null);
  if (!resampler) throw new Error(`libsoxr cannot resample from ${from} Hz to ${to} Hz`);
  const output = new Float32Array(BLOCK_SAMPLES);
  let [taken, given] = [0, 0];

  /** No input marks the end. */
  function* feed(input: Float32Array | null): Generator<Float32Array> {
    for (;;) {
      const [read, written] = [[0], [0]];
      const failure = convert(resampler, input, input?.length ?? 0, read, output, output.length, written);
      if (failure) throw new Error(`libsoxr: ${failure}`);
      taken += read[0];
      given += written[0];
      if (written[0] > 0) yield output.subarray(0, written[0]);
      input &&= input.subarray(read[0]);
      if (input ? input.length === 0 : written[0] === 0) return;
    }
  }

  try {
    for (const block of blocks) yield* feed(block);
    yield* feed(null);
    yield new Float32Array(Math.max(0, Math.ceil((taken * to) / from) - given));
  } finally {
    destroy(resampler);
  }
}
