import { z } from 'zod';
import { augmentSchema } from './augment-schema.js';
import { fraction, whole } from './fields.js';
import { modelSchema } from './model-schema.js';

export const featuresSchema = z.strictObject({
  sampleRate: whole(1000, 192_000),
  clipSeconds: z.number().min(0.1).max(120),
  window: whole(16, 16_384).multipleOf(2),
  hop: whole(8, 16_384),
  mels: whole(1, 512),
  minHz: z.number().min(0),
  maxHz: z.number().positive(),
});

const teachers = z.strictObject({
  mean: z.strictObject({ decay: fraction, lags: z.boolean() }).optional(),
  pretrained: z
    .strictObject({
      /** An earlier stage, or a model file. */
      from: z.string().min(1),
      /** Its learning rate as a share of the student's. Without this it is frozen. */
      tune: z.number().positive().optional(),
      ict: z.boolean().default(false),
    })
    .optional(),
});

/** Each loss term, and the field that provides what it compares. */
const LOSS_NEEDS = {
  strong: [],
  weak: [],
  frameConsistency: ['teachers.mean'],
  clipConsistency: ['teachers.mean'],
  clipBranch: ['model.clipBranch'],
  teacherClipBranch: ['model.clipBranch', 'teachers.mean'],
  auxiliaryFrames: ['model.auxiliaryPooling'],
  auxiliaryClips: ['model.auxiliaryPooling'],
  frameDistillation: ['teachers.pretrained'],
  clipDistillation: ['teachers.pretrained'],
} satisfies Record<string, string[]>;

export type LossName = keyof typeof LOSS_NEEDS;

const LOSS_NAMES = Object.keys(LOSS_NEEDS) as LossName[];

export const batchSchema = z.strictObject({ strong: whole(0, 1024), weak: whole(0, 1024), unlabelled: whole(0, 1024) });

const fields = z.strictObject({
  seed: whole(0, 2 ** 32 - 1),
  epochs: whole(1, 100_000),
  rampupEpochs: z.number().min(0),
  maxSteps: z.int().min(1).optional(),
  learningRate: z.number().positive(),
  shards: whole(1, 1024).default(1),
  precision: z.enum(['f32', 'bf16']).default('f32'),
  batch: batchSchema,
  features: featuresSchema,
  realStrong: z.boolean().default(false),
  heldOutRealStrong: fraction.default(0),
  model: modelSchema,
  augment: augmentSchema.default({}),
  teachers: teachers.default({}),
  losses: z.partialRecord(z.enum(LOSS_NAMES), z.number().min(0)),
});

/** The settings of one stage of training. */
export type Recipe = z.infer<typeof fields>;
export type FeatureSettings = Recipe['features'];
export type ClipKind = keyof Recipe['batch'];

/** The order of a batch, and of each shard. */
export const CLIP_KINDS: ClipKind[] = ['strong', 'weak', 'unlabelled'];

export const clipSamples = ({ clipSeconds, sampleRate }: FeatureSettings): number =>
  Math.round(clipSeconds * sampleRate);

/** The mel frames that the model sees at once. */
export const clipFrames = (settings: FeatureSettings): number => 1 + Math.floor(clipSamples(settings) / settings.hop);

/** Mel frames to one output frame. */
export const timePooling = ({ model }: Recipe): number => model.pooling.reduce((total, [time]) => total * time, 1);

export const outputFrames = (recipe: Recipe): number => Math.floor(clipFrames(recipe.features) / timePooling(recipe));

export const frameSeconds = (recipe: Recipe): number =>
  (timePooling(recipe) * recipe.features.hop) / recipe.features.sampleRate;

/** The terms that a recipe uses, in the order in which their values travel. A kind's term goes with its clips. */
export const lossNames = ({ losses, batch }: Recipe): LossName[] =>
  LOSS_NAMES.filter((name) => name in losses && batch[name as ClipKind] !== 0);

export const batchSize = ({ batch }: Recipe): number => batch.strong + batch.weak + batch.unlabelled;

function* conflicts(recipe: Recipe): Generator<[field: string, message: string]> {
  const { batch, features, model, shards } = recipe;
  const splits = (count: number): boolean => CLIP_KINDS.every((kind) => batch[kind] % count === 0);
  if (batchSize(recipe) < 2) yield ['batch', 'needs at least two clips'];
  else if (batch.strong + batch.weak === 0 && !recipe.teachers.pretrained) {
    yield ['batch', 'needs strong or weak clips to learn from, or a pre-trained teacher'];
  }
  if (!splits(shards)) {
    const choices = Array.from({ length: batchSize(recipe) }, (_, index) => index + 1).filter(splits);
    const mix = CLIP_KINDS.map((kind) => batch[kind]).join(' + ');
    yield ['shards', `${shards} shards cannot share ${mix} clips evenly; use ${choices.join(', ')}`];
  }
  if (features.maxHz > features.sampleRate / 2) yield ['features.maxHz', 'is above half the sample rate'];
  if (features.minHz >= features.maxHz) yield ['features.minHz', 'must be below maxHz'];
  if (features.window > clipSamples(features)) yield ['features.window', 'is longer than a clip'];
  if (features.hop > features.window) yield ['features.hop', 'is longer than the window'];
  if (model.pooling.length !== model.widths.length) yield ['model.pooling', 'needs one entry for each width'];
  if (model.pooling.reduce((mels, [, size]) => Math.floor(mels / size), features.mels) < 1) {
    yield ['model.pooling', `leaves nothing of ${features.mels} mels`];
  }
  if (outputFrames(recipe) < 1) yield ['model.pooling', `leaves nothing of ${clipFrames(features)} frames`];
  if (lossNames(recipe).length === 0) yield ['losses', 'needs at least one term that the batch has clips for'];
  const parts: Record<string, object> = { model, teachers: recipe.teachers };
  for (const name of lossNames(recipe)) {
    const lacking = LOSS_NEEDS[name].filter((field) => !(field.split('.')[1] in parts[field.split('.')[0]]));
    if (lacking.length > 0) yield [`losses.${name}`, `needs ${lacking.join(' and ')}; set it to null to go without it`];
  }
  if (recipe.teachers.pretrained?.ict && !recipe.augment.mixup) {
    yield ['teachers.pretrained.ict', 'needs augment.mixup'];
  }
}

export const recipeSchema = fields.pipe(
  z.custom<Recipe>().superRefine((recipe, context) => {
    for (const [field, message] of conflicts(recipe)) context.addIssue({ code: 'custom', path: [field], message });
  }),
);
