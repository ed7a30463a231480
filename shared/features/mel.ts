// torchaudio's MelSpectrogram as the official baseline sets it, and the scaling that follows mixup.
import * as tf from '@tensorflow/tfjs';
import { jit } from '../engine/jit.js';
import { exactMatMul, spectrumMagnitude } from '../engine/ops.js';
import { take, vector, type HostTensor, type Runtime } from '../engine/runtime.js';
import { clipFrames, clipSamples, type FeatureSettings } from '../recipe/schema.js';

const symmetricHamming = (length: number): Float32Array =>
  Float32Array.from({ length }, (_, index) => 0.54 - 0.46 * Math.cos((2 * Math.PI * index) / (length - 1)));

/** [bins, mels]: triangles on the HTK scale, each peaking at 1. */
function melFilters({ sampleRate, window, mels, minHz, maxHz }: FeatureSettings): HostTensor {
  const [low, high] = [minHz, maxHz].map((hertz) => Math.log1p(hertz / 700));
  const edge = (index: number): number => 700 * Math.expm1(low + ((high - low) * index) / (mels + 1));
  const bins = window / 2 + 1;
  const data = Float32Array.from({ length: bins * mels }, (_, index) => {
    const hertz = (Math.floor(index / mels) * sampleRate) / window;
    const [left, peak, right] = [0, 1, 2].map((side) => edge((index % mels) + side));
    return Math.max(0, Math.min((hertz - left) / (peak - left), (right - hertz) / (right - peak)));
  });
  return { shape: [bins, mels], data };
}

/** `hops` is [frames + overlap - 1, hop], and a frame is `overlap` rows in a row. Gives [frames, mels]. */
function melMagnitudes(hops: tf.Tensor, taper: tf.Tensor, filters: tf.Tensor, frames: number): tf.Tensor {
  const rows = Array.from({ length: hops.shape[0] - frames + 1 }, (_, first) => hops.slice(first, frames));
  const framed = tf.concat(rows, 1).slice([0, 0], [frames, taper.size]);
  return exactMatMul(spectrumMagnitude(framed.mul(taper)), filters);
}

/** Zeros up to a clip's length, then `margin` mirrored samples on each side, then zeros up to `length`. */
function centred(samples: Float32Array, least: number, margin: number, length: number): Float32Array {
  const padded = new Float32Array(length);
  padded.set(samples, margin);
  const last = margin + Math.max(samples.length, least) - 1;
  for (let distance = 1; distance <= margin; distance++) {
    padded[margin - distance] = padded[margin + distance];
    padded[last + distance] = padded[last - distance];
  }
  return padded;
}

/** Turns mono audio into [frames, mels]: a clip's frames for short audio, and all of them for long audio. */
export function melExtractor(runtime: Runtime, settings: FeatureSettings): (samples: Float32Array) => Float32Array {
  const { window, hop, mels } = settings;
  const chunk = clipFrames(settings);
  const rows = chunk + Math.ceil(window / hop) - 1;
  const taper = runtime.upload(vector(symmetricHamming(window)));
  const filters = runtime.upload(melFilters(settings));
  const program = jit(runtime, ({ hops, taper, filters }: Record<'hops' | 'taper' | 'filters', tf.Tensor>) => ({
    magnitudes: melMagnitudes(hops, taper, filters, chunk),
  }));
  return (samples) => {
    const frames = Math.max(chunk, 1 + Math.floor(samples.length / hop));
    const chunks = Math.ceil(frames / chunk);
    const padded = centred(samples, clipSamples(settings), window / 2, (chunks * chunk + 1) * hop + window);
    const features = new Float32Array(chunks * chunk * mels);
    for (let first = 0; first < frames; first += chunk) {
      const hops = { shape: [rows, hop], data: padded.subarray(first * hop, (first + rows) * hop) };
      features.set(take(program({ hops, taper, filters }).magnitudes), first * mels);
    }
    return features.subarray(0, frames * mels);
  };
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
