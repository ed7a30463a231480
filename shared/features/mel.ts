// torchaudio's MelSpectrogram as the official baseline sets it, and the scaling that follows mixup.
import * as tf from '../engine/tfjs.js';
import { joinFloats } from '../bytes.js';
import { jit } from '../engine/jit.js';
import { exactMatMul, spectrumMagnitude } from '../engine/ops.js';
import { take, vector, type DeviceTensor, type HostTensor, type Runtime } from '../engine/runtime.js';
import { clipFrames, type FeatureSettings } from '../recipe/schema.js';
import { hertzAt } from './mel-scale.js';
import { AudioWindows, windowRows } from './windows.js';

const symmetricHamming = (length: number): Float32Array =>
  Float32Array.from({ length }, (_, index) => 0.54 - 0.46 * Math.cos((2 * Math.PI * index) / (length - 1)));

/** [bins, mels]: triangles on the HTK scale, each peaking at 1. */
function melFilters(settings: FeatureSettings): HostTensor {
  const { sampleRate, window, mels } = settings;
  const edges = Array.from({ length: mels + 2 }, (_, index) => hertzAt(settings, index / (mels + 1)));
  const bins = window / 2 + 1;
  const data = new Float32Array(bins * mels).map((_, index) => {
    const [hertz, mel] = [(Math.floor(index / mels) * sampleRate) / window, index % mels];
    const rising = (hertz - edges[mel]) / (edges[mel + 1] - edges[mel]);
    return Math.max(0, Math.min(rising, (edges[mel + 2] - hertz) / (edges[mel + 2] - edges[mel + 1])));
  });
  return { shape: [bins, mels], data };
}

export const melConstants = (settings: FeatureSettings): Record<'taper' | 'filters', HostTensor> => ({
  taper: vector(symmetricHamming(settings.window)),
  filters: melFilters(settings),
});

/** `hops` is [frames + overlap - 1, hop], and a frame is `overlap` rows in a row. Gives [frames, mels]. */
export function melMagnitudes(hops: tf.Tensor, taper: tf.Tensor, filters: tf.Tensor, frames: number): tf.Tensor {
  const rows = Array.from({ length: hops.shape[0] - frames + 1 }, (_, first) => hops.slice(first, frames));
  const framed = tf.concat(rows, 1).slice([0, 0], [frames, taper.size]);
  return exactMatMul(spectrumMagnitude(framed.mul(taper)), filters);
}

/** From the samples of an `AudioWindow` to its [time, mels]. */
export function melProgram(runtime: Runtime, settings: FeatureSettings): (samples: Float32Array) => DeviceTensor {
  const constants = melConstants(settings);
  const [taper, filters] = [constants.taper, constants.filters].map((constant) => runtime.upload(constant));
  const program = jit(runtime, ({ hops, taper, filters }: Record<'hops' | 'taper' | 'filters', tf.Tensor>) => ({
    magnitudes: melMagnitudes(hops, taper, filters, clipFrames(settings)),
  }));
  return (data) => program({ hops: { shape: [windowRows(settings), settings.hop], data }, taper, filters }).magnitudes;
}

/** Turns a stream of mono audio into [frames, mels]: a clip's frames for short audio, and all of them for long audio. */
export function streamExtractor(runtime: Runtime, settings: FeatureSettings) {
  const melOf = melProgram(runtime, settings);
  const stride = clipFrames(settings);
  return (blocks: Iterable<Float32Array>): { magnitudes: Float32Array; seconds: number } => {
    const windows = new AudioWindows(blocks, settings, { stride, grid: 1 });
    const parts = Array.from(windows, ({ firstFrame, samples }, index) =>
      take(melOf(samples)).subarray((index * stride - firstFrame) * settings.mels),
    );
    return { magnitudes: parts.length === 1 ? parts[0] : joinFloats(parts), seconds: windows.seconds };
  };
}

/** The same for audio that is in memory. */
export function melExtractor(runtime: Runtime, settings: FeatureSettings): (samples: Float32Array) => Float32Array {
  const extract = streamExtractor(runtime, settings);
  return (samples) => extract([samples]).magnitudes;
}

/** Magnitudes [clips, time, mels] to decibels, scaled to 0..1 within each clip. */
export function modelInput(magnitudes: tf.Tensor): tf.Tensor {
  const decibels = magnitudes
    .maximum(1e-5)
    .log()
    .mul(20 / Math.LN10)
    .clipByValue(-50, 80);
  const [low, high] = [decibels.min([1, 2], true), decibels.max([1, 2], true)];
  return decibels.sub(low).div(high.sub(low).add(1e-8));
}
