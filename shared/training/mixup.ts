// Mixup, from the coordinator's draw to a shard's tensors. B: a shard's clips; U: its sources; K: classes.
import * as tf from '../engine/tfjs.js';
import { exactMatMul } from '../engine/ops.js';
import type { HostTensor } from '../engine/runtime.js';
import type { Random } from '../random.js';
import type { AugmentSettings } from '../recipe/augment-schema.js';
import { CLIP_KINDS, outputFrames, type ClipKind, type Recipe } from '../recipe/schema.js';
import { excerptKey, type Cast, type LabelledExcerpt, type Slot } from './plan.js';

const mixedKinds = (settings?: AugmentSettings['mixup']): ClipKind[] =>
  settings ? CLIP_KINDS.filter((kind) => kind !== 'unlabelled' || settings.unlabelled) : [];

/** One coin for the step. Each kind of clip then gets its own share and its own pairing. */
export function drawMixup(settings: AugmentSettings['mixup'], random: Random, slots: Record<ClipKind, Slot[]>): void {
  if (random.uniform() >= settings.probability) return;
  for (const group of mixedKinds(settings).map((kind) => slots[kind])) {
    const share = Math.fround(random.symmetricBeta(settings.alpha));
    random
      .permutation(group.length)
      .forEach((other, index) => Object.assign(group[index], { partner: group[other].clip, share }));
  }
}

/** The slots at the start of a shard that mixup can reach. */
export const mixableCount = ({ augment, batch, shards }: Recipe): number =>
  mixedKinds(augment.mixup).reduce((count, kind) => count + batch[kind] / shards, 0);

/**
 * The clips that a shard reads, and the matrix [B, U] that blends them into its slots. A whole batch holds its own
 * partners; a part of one gets an extra source for each slot that can have a partner, so that its shape is fixed.
 */
export function mixingOf(recipe: Recipe, slots: Slot[]): { sources: LabelledExcerpt[]; mixing: HostTensor } {
  const extra = slots
    .slice(0, recipe.shards > 1 ? mixableCount(recipe) : 0)
    .map(({ clip, partner }) => partner ?? clip);
  const sources = [...slots.map(({ clip }) => clip), ...extra];
  const keys = sources.map(excerptKey);
  const data = new Float32Array(slots.length * sources.length);
  slots.forEach(({ partner, share }, row) => {
    data[row * sources.length + row] = share;
    if (partner) data[row * sources.length + keys.indexOf(excerptKey(partner))] += 1 - share;
  });
  return { sources, mixing: { shape: [slots.length, sources.length], data } };
}

/** [U, ...] to [B, ...]. */
export function blend(mixing: tf.Tensor, sources: tf.Tensor): tf.Tensor {
  return exactMatMul(mixing, sources.reshape([sources.shape[0], -1])).reshape(sources.shape.with(0, -1));
}

function blendedLabels(
  slots: Slot[],
  shape: number[],
  mark: (clip: LabelledExcerpt, marks: Uint8Array) => void,
): HostTensor {
  const size = tf.util.sizeFromShape(shape);
  const data = new Float32Array(slots.length * size);
  const marksOf = (clip: LabelledExcerpt | null): Uint8Array => {
    const marks = new Uint8Array(size);
    if (clip) mark(clip, marks);
    return marks;
  };
  slots.forEach(({ clip, partner, share }, row) => {
    const [own, other] = [marksOf(clip), marksOf(partner)];
    for (let at = 0; at < size; at++) data[row * size + at] = share * own[at] + (1 - share) * other[at];
  });
  return { shape: [slots.length, ...shape], data };
}

/** [strong clips, frames, K] and [weak clips, K]. */
export function labelsOf({ recipe, classCount }: Cast, slots: Slot[]): Record<'strong' | 'weak', HostTensor> {
  const [strong, weak] = [recipe.batch.strong / recipe.shards, recipe.batch.weak / recipe.shards];
  return {
    strong: blendedLabels(slots.slice(0, strong), [outputFrames(recipe), classCount], ({ spans }, marks) => {
      for (let at = 0; at < spans.length; at += 3) {
        for (let frame = spans[at + 1]; frame < spans[at + 2]; frame++) marks[frame * classCount + spans[at]] = 1;
      }
    }),
    weak: blendedLabels(slots.slice(strong, strong + weak), [classCount], ({ tags }, marks) => {
      for (const tag of tags) marks[tag] = 1;
    }),
  };
}
