import * as tf from '../../engine/tfjs.js';
import { rollEach } from '../../engine/ops.js';
import type { AugmentSettings } from '../../recipe/augment-schema.js';
import { frameSeconds, outputFrames, timePooling, type Recipe } from '../../recipe/schema.js';
import { eachClip, type Augmentation } from './augmentation.js';

/** Rotates each clip by a normally distributed number of whole output frames, so its labels stay exact. */
export function timeShift({ seconds }: AugmentSettings['timeShift'], recipe: Recipe): Augmentation {
  const [frames, pooling] = [outputFrames(recipe), timePooling(recipe)];
  return {
    drawCount: 1,
    draw: eachClip((random) => [Math.round((random.normal() * seconds) / frameSeconds(recipe)) % frames]),
    input(x, shifts) {
      // The few mel frames after the last output frame have no label, and stay where they are.
      const [labelled, rest] = x.split([frames * pooling, -1], 1);
      return tf.concat([rollEach(labelled, shifts.flatten().mul(pooling)), rest], 1);
    },
    frames: (y, shifts) => rollEach(y, shifts.flatten()),
  };
}
