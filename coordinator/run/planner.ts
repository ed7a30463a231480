import type { Clip, Dataset } from '../../shared/data/desed.js';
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
import type { LabelledExcerpt, Slot, StepPlan } from '../../shared/training/plan.js';
import { mapVectors } from '../../shared/training/vectors.js';
import type { PreparedData } from './data.js';

/** An epoch ends when the first set runs out. */
export function stepsPerEpoch({ batch }: Recipe, data: Pick<Dataset, ClipKind>): number {
  const short = CLIP_KINDS.find((kind) => data[kind].length < batch[kind]);
  if (short) {
    throw new InputError(
      `batch.${short} is ${batch[short]}, but the data has only ${data[short].length} ${short} clips to train on`,
    );
  }
  return Math.min(...CLIP_KINDS.map((kind) => Math.floor(data[kind].length / batch[kind])));
}

/** Plans each batch as a pure function of the recipe, the data and the step. */
export class Planner {
  private readonly epochSteps: number;
  private shuffled?: { epoch: number; orders: Record<ClipKind, number[]> };

  constructor(
    private readonly recipe: Recipe,
    private readonly data: Pick<PreparedData, ClipKind | 'classes' | 'features'>,
  ) {
    this.epochSteps = stepsPerEpoch(recipe, data);
  }

  /** One plan for each of the recipe's shards, each with the batch's mix of clips. */
  shards(step: number): StepPlan[] {
    const { seed, batch, shards } = this.recipe;
    const orders = this.ordersIn(Math.floor((step - 1) / this.epochSteps));
    const random = new Random(seed, 'slots', step);
    const slots = mapVectors(batch, (count, kind): Slot[] => {
      const first = ((step - 1) % this.epochSteps) * count;
      return orders[kind].slice(first, first + count).map((index) => ({
        clip: this.excerpt(this.data[kind][index], random),
        partner: null,
        key: random.int32(),
        draws: [],
      }));
    });
    for (const [name, { draw }] of augmentationsOf(this.recipe)) draw(new Random(seed, name, step), slots);
    return Array.from({ length: shards }, (_, shard) => ({
      step,
      slots: CLIP_KINDS.flatMap((kind) =>
        slots[kind].slice((shard * batch[kind]) / shards, ((shard + 1) * batch[kind]) / shards),
      ),
    }));
  }

  private ordersIn(epoch: number): Record<ClipKind, number[]> {
    if (this.shuffled?.epoch !== epoch) {
      const order = (kind: ClipKind) => new Random(this.recipe.seed, kind, epoch).permutation(this.data[kind].length);
      this.shuffled = { epoch, orders: mapVectors(this.recipe.batch, (_, kind) => order(kind)) };
    }
    return this.shuffled.orders;
  }

  /** A long clip gives a random stretch of itself, and its events move with it. */
  private excerpt({ path, events, tags }: Clip, random: Random): LabelledExcerpt {
    const { recipe, data } = this;
    const { features, frames } = data.features.get(path)!;
    const firstFrame = random.below(frames - clipFrames(recipe.features) + 1);
    const position = (seconds: number): number => {
      const melFrame = (seconds * recipe.features.sampleRate) / recipe.features.hop - firstFrame;
      return Math.min(Math.max(melFrame / timePooling(recipe), 0), outputFrames(recipe));
    };
    const spans = events.flatMap(({ label, onset, offset }) => [
      data.classes.indexOf(label),
      Math.floor(position(onset)),
      Math.ceil(position(offset)),
    ]);
    return { features, firstFrame, spans, tags: tags.map((tag) => data.classes.indexOf(tag)) };
  }
}
