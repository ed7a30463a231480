import { peakOf } from '../../audio/peak.js';
import { Random } from '../../random.js';
import { meanSquare, type Stretch } from './activity.js';
import type { Part, Soundscape } from './plan.js';
import type { SynthSettings } from './settings.js';

/** Keeps a cut from clicking. */
const FADE_SECONDS = 0.004;
const HIGHEST_PEAK = 0.98;
/** A quieter excerpt of a background is a gap in it, and has no level to set an event against. */
const LEAST_POWER = 1e-10;

export type ReadSamples = (content: string, stretch: Stretch) => Float32Array;

/** White noise with its highs softened. */
function noise(length: number, random: Random): Float32Array {
  const samples = new Float32Array(length);
  for (let at = 0, last = 0; at < length; at++) samples[at] = last = 0.9 * last + random.uniform(-1, 1);
  return samples;
}

function backgroundOf({ content, length, excerpt: [start, end] }: Part, read: ReadSamples): Float32Array {
  if (end <= length) return read(content, [start, end]);
  const whole = read(content, [0, length]);
  const samples = new Float32Array(end - start);
  for (let at = 0; at < samples.length; at++) {
    const place = (start + at) % (2 * length);
    samples[at] = whole[Math.min(place, 2 * length - 1 - place)];
  }
  return samples;
}

function fadeEnds(samples: Float32Array, length: number): void {
  for (let at = 0; at < Math.min(length, samples.length >> 1); at++) {
    samples[at] *= (at + 1) / length;
    samples[samples.length - 1 - at] *= (at + 1) / length;
  }
}

function scale(samples: Float32Array, gain: number): void {
  for (let at = 0; at < samples.length; at++) samples[at] *= gain;
}

/** An event's SNR is its power while it sounds over that of the clip's background. A loud mix is turned down whole. */
export function mix(scape: Soundscape, { seconds, sampleRate, seed }: SynthSettings, read: ReadSamples): Float32Array {
  const recorded = scape.background && backgroundOf(scape.background, read);
  const clip =
    recorded && meanSquare(recorded) > LEAST_POWER
      ? recorded
      : noise(Math.round(seconds * sampleRate), new Random(seed, 'noise', scape.name));
  const floor = 10 ** (scape.level / 10);
  scale(clip, Math.sqrt(floor / meanSquare(clip)));
  for (const { content, excerpt, active, at, snr } of scape.events) {
    const samples = read(content, excerpt);
    fadeEnds(samples, Math.round(FADE_SECONDS * sampleRate));
    const energy = active.reduce((sum, own) => sum + meanSquare(samples, own) * (own[1] - own[0]), 0);
    const sounding = active.reduce((sum, [start, end]) => sum + end - start, 0);
    const gain = energy > 0 ? Math.sqrt((floor * 10 ** (snr / 10) * sounding) / energy) : 0;
    for (let index = 0; index < samples.length; index++) clip[at + index] += gain * samples[index];
  }
  const peak = peakOf(clip);
  if (peak > HIGHEST_PEAK) scale(clip, HIGHEST_PEAK / peak);
  return clip;
}
