import { floatsOf } from '../bytes.js';
import type { HostTensor } from '../engine/runtime.js';
import { clipFrames, type FeatureSettings } from '../recipe/schema.js';
import type { Excerpt } from '../training/plan.js';
import { readFeatures } from './files.js';

export function readExcerpt(settings: FeatureSettings, { features, firstFrame }: Excerpt): HostTensor {
  const [frames, mels] = [clipFrames(settings), settings.mels];
  const data = floatsOf(readFeatures(features)).subarray(firstFrame * mels, (firstFrame + frames) * mels);
  return { shape: [frames, mels], data };
}
