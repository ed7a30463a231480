import type { Clip, Dataset } from '../../shared/data/dataset.js';
import { shortageOf } from '../../shared/data/supply.js';
import { InputError } from '../../shared/errors.js';
import { Random } from '../../shared/random.js';
import {
  CLIP_KINDS,
  clipFrames,
  outputFrames,
  timePooling,
  type ClipKind,
  type Recipe,
} from '../../shared/recipe/schema.js';
import { augmentationsOf } from '../../shared/training/augment/index.js';
import { drawMixup } from '../../shared/training/mixup.js';
import type { Excerpt, LabelledExcerpt, Slot, StepPlan } from '../../shared/training/plan.js';
import { mapVectors } from '../../shared/training/vectors.js';
import type { PreparedData } from './data.js';

/** An epoch ends when the first set that the batch draws on runs out. */
export function stepsPerEpoch(recipe: Recipe, data: Pick<Dataset, ClipKind>): number {
  const shortage = shortageOf(recipe, data);
  if (shortage) throw new InputError(shortage);
  const { batch } = recipe;
  const drawn = CLIP_KINDS.filter((kind) => batch[kind] > 0);
  return Math.min(...drawn.map((kind) => Math.floor(data[kind].length / batch[kind])));
}

export const stepsIn = (recipe: Recipe, data: Dataset): number =>
  Math.min(recipe.epochs * stepsPerEpoch(recipe, data), recipe.maxSteps ?? Infinity);

/** Plans each batch as a pure function of the recipe, the data and the step. */
export class Planner {
  private readonly epochSteps: number;
  private shuffled?: { epoch: number; orders: Record<ClipKind, number[]> };

  /** `priorSteps` keeps a stage from repeating the batches of the one that it continues. */
  constructor(
    private readonly recipe: Recipe,
    private readonly data: Pick<PreparedData, ClipKind | 'classes' | 'features' | 'forPretrained'>,
    private readonly priorSteps = 0,
  ) {
    this.epochSteps = stepsPerEpoch(recipe, data);
  }

  /** One plan for each of the recipe's shards, each with the batch's mix of clips. */
  shards(step: number): StepPlan[] {
    const { batch, shards, augment } = this.recipe;
    const orders = this.ordersIn(Math.floor((step - 1) / this.epochSteps));
    const random = this.random('slots', step);
    const slots = mapVectors(batch, (count, kind): Slot[] => {
      const first = ((step - 1) % this.epochSteps) * count;
      return orders[kind].slice(first, first + count).map((index) => ({
        clip: this.excerpt(this.data[kind][index], random),
        partner: null,
        share: 1,
        key: random.int32(),
        draws: [],
      }));
    });
    if (augment.mixup) drawMixup(augment.mixup, this.random('mixup', step), slots);
    const all = CLIP_KINDS.flatMap((kind) => slots[kind]);
    for (const [name, { draw }] of augmentationsOf(this.recipe)) {
      draw(this.random(name, step), all.length).forEach((draws, index) => all[index].draws.push(...draws));
    }
    return Array.from({ length: shards }, (_, shard) => ({
      step,
      slots: CLIP_KINDS.flatMap((kind) =>
        slots[kind].slice((shard * batch[kind]) / shards, ((shard + 1) * batch[kind]) / shards),
      ),
    }));
  }

  private random(purpose: string, count: number): Random {
    return new Random(this.recipe.seed, purpose, this.priorSteps + count);
  }

  private ordersIn(epoch: number): Record<ClipKind, number[]> {
    if (this.shuffled?.epoch !== epoch) {
      const orders = mapVectors(this.recipe.batch, (_, kind) =>
        this.random(kind, epoch).permutation(this.data[kind].length),
      );
      this.shuffled = { epoch, orders };
    }
    return this.shuffled.orders;
  }

  /** A long clip gives a random stretch of itself, and its events move with it. */
  private excerpt({ path, events, tags }: Clip, random: Random): LabelledExcerpt {
    const { recipe, data } = this;
    const { sampleRate, hop } = recipe.features;
    const { features, frames } = data.features.get(path)!;
    const firstFrame = random.below(frames - clipFrames(recipe.features) + 1);
    const position = (seconds: number): number =>
      Math.min(Math.max(((seconds * sampleRate) / hop - firstFrame) / timePooling(recipe), 0), outputFrames(recipe));
    const spans = events.flatMap(({ label, onset, offset }) => [
      data.classes.indexOf(label),
      Math.floor(position(onset)),
      Math.ceil(position(offset)),
    ]);
    const pretrained = this.forPretrained(path, (firstFrame * hop) / sampleRate);
    return { features, firstFrame, spans, tags: tags.map((tag) => data.classes.indexOf(tag)), pretrained };
  }

  private forPretrained(path: string, start: number): Excerpt | null {
    if (!this.data.forPretrained) return null;
    const { settings, features } = this.data.forPretrained;
    return {
      features: features.get(path)!.features,
      firstFrame: Math.round((start * settings.sampleRate) / settings.hop),
    };
  }
}
