import * as tf from '../../engine/tfjs.js';
import type { Random } from '../../random.js';
import type { AugmentSettings } from '../../recipe/augment-schema.js';
import { clipFrames, outputFrames, timePooling, type Recipe } from '../../recipe/schema.js';
import { eachClip, type Augmentation } from './augmentation.js';

/** The start and end of `width` places among `length`. */
function drawSpan(random: Random, length: number, width: number): number[] {
  const start = random.below(length - Math.min(width, length) + 1);
  return [start, start + width];
}

const drawShare = (length: number, [least, most]: number[]): Augmentation['draw'] =>
  eachClip((random) => drawSpan(random, length, Math.round(length * random.uniform(least, most))));

/** 1 within each clip's span along `axis` of `x`, and 0 elsewhere. `spans` is [clips, 2]. */
function within(x: tf.Tensor, axis: 1 | 2, spans: tf.Tensor): tf.Tensor {
  const length = x.shape[axis]!;
  const places = tf.tensor(
    Array.from({ length }, (_, place) => place),
    [1, 1, 1].with(axis, length),
  );
  const [start, end] = spans.expandDims(2).split(2, 1);
  return places.greaterEqual(start).logicalAnd(places.less(end)).toFloat();
}

const hide = (x: tf.Tensor, hidden: tf.Tensor): tf.Tensor => x.mul(tf.sub(1, hidden));

/** Hides whole output frames, and their labels with them. */
export function timeMask({ share }: AugmentSettings['timeMask'], recipe: Recipe): Augmentation {
  return {
    drawCount: 2,
    draw: drawShare(outputFrames(recipe), share),
    input: (x, spans) => hide(x, within(x, 1, spans.mul(timePooling(recipe)))),
    frames: (y, spans) => hide(y, within(y, 1, spans)),
  };
}

export function frequencyMask({ share }: AugmentSettings['frequencyMask'], { features }: Recipe): Augmentation {
  return { drawCount: 2, draw: drawShare(features.mels, share), input: (x, spans) => hide(x, within(x, 2, spans)) };
}

/** Hides squares whose side is `share` of the mels (DeVries and Taylor, 2017). */
export function cutout({ count, share }: AugmentSettings['cutout'], { features }: Recipe): Augmentation {
  const side = Math.round(share * features.mels);
  const drawSquare = (random: Random) =>
    [clipFrames(features), features.mels].flatMap((length) => drawSpan(random, length, side));
  return {
    drawCount: 4 * count,
    draw: eachClip((random) => Array.from({ length: count }, () => drawSquare(random)).flat()),
    input: (x, draws) =>
      draws.split(count, 1).reduce((shown, square) => {
        const [frames, mels] = square.split(2, 1);
        return hide(shown, within(x, 1, frames).mul(within(x, 2, mels)));
      }, x),
  };
}
