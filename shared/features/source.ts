import { floatsOf } from '../bytes.js';
import type { HostTensor } from '../engine/runtime.js';
import { clipFrames, type FeatureSettings } from '../recipe/schema.js';
import type { Excerpt } from '../training/plan.js';
import { readFeatures } from './files.js';

export function readExcerpt(settings: FeatureSettings, { features, firstFrame }: Excerpt): HostTensor {
  const [frames, mels] = [clipFrames(settings), settings.mels];
  const stored = floatsOf(readFeatures(features)).subarray(firstFrame * mels, (firstFrame + frames) * mels);
  if (stored.length === frames * mels) return { shape: [frames, mels], data: stored };
  // A teacher with longer clips than its student's can run past the end.
  const data = new Float32Array(frames * mels);
  data.set(stored);
  return { shape: [frames, mels], data };
}
