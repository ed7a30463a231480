// The process in which saved models score windows of audio, or excerpts of cached features.
import { joinFloats } from '../bytes.js';
import type { Device } from '../engine/devices.js';
import { openRuntime } from '../engine/open.js';
import { vector, type DeviceTensor } from '../engine/runtime.js';
import { melProgram } from '../features/mel.js';
import { readExcerpt } from '../features/source.js';
import { Prediction, type Scores } from '../models/prediction.js';
import { serve } from '../process/serve.js';
import type { Recipe } from '../recipe/schema.js';
import type { Excerpt } from '../training/plan.js';

export interface Member {
  recipe: Recipe;
  classCount: number;
  weights: Float32Array;
}

interface Loaded {
  recipe: Recipe;
  melOf(samples: Float32Array): DeviceTensor;
  predict(excerpts: DeviceTensor[]): Scores;
}

const members = new Map<number, Loaded>();

const service = {
  load({ member, device, recipe, classCount, weights }: Member & { member: number; device: Device['kind'] }): void {
    const runtime = openRuntime();
    const [prediction, held] = [new Prediction(runtime, recipe, classCount), runtime.upload(vector(weights))];
    const predict = (excerpts: DeviceTensor[]): Scores => prediction.run({ device, threads: 1 }, held, excerpts);
    members.set(member, { recipe, melOf: melProgram(runtime, recipe.features), predict });
  },

  /** `windows` is keyed by place, since only an object's tensors travel quickly. */
  score(batch: { member: number; windows: Record<number, Float32Array | Excerpt>; withMagnitudes: boolean }) {
    const { recipe, melOf, predict } = members.get(batch.member)!;
    const excerpts = Object.values(batch.windows).map((window) =>
      window instanceof Float32Array ? melOf(window) : openRuntime().upload(readExcerpt(recipe.features, window)),
    );
    try {
      const magnitudes = joinFloats(batch.withMagnitudes ? excerpts.map((excerpt) => excerpt.read()) : []);
      return { ...predict(excerpts), magnitudes };
    } finally {
      for (const excerpt of excerpts) excerpt.dispose();
    }
  },
};

export type DetectionService = typeof service;
serve(service);
