// A shard as tensors. B: its clips, S strong ones first, then W weak ones; K: classes.
import type { Tensor } from '@tensorflow/tfjs';
import type { HostTensor } from '../engine/runtime.js';
import type { LabelledExcerpt } from './plan.js';

export interface Labels {
  /** [S, frames, K] */
  strong: Tensor;
  /** [W, K] */
  weak: Tensor;
}

export interface Batch extends Labels {
  /** [B, time, mels], before the logarithm. */
  magnitudes: Tensor;
}

export function strongTargets(clips: LabelledExcerpt[], frames: number, classes: number): HostTensor {
  const data = new Float32Array(clips.length * frames * classes);
  clips.forEach(({ spans }, clip) => {
    for (let at = 0; at < spans.length; at += 3) {
      for (let frame = spans[at + 1]; frame < spans[at + 2]; frame++) {
        data[(clip * frames + frame) * classes + spans[at]] = 1;
      }
    }
  });
  return { shape: [clips.length, frames, classes], data };
}

export function weakTargets(clips: LabelledExcerpt[], classes: number): HostTensor {
  const data = new Float32Array(clips.length * classes);
  clips.forEach(({ tags }, clip) => tags.forEach((tag) => (data[clip * classes + tag] = 1)));
  return { shape: [clips.length, classes], data };
}
