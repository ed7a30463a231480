import { z } from 'zod';
import { fraction, whole } from './fields.js';

const width = whole(1, 2048);

const common = z.strictObject({
  widths: z.array(width).min(1).max(32),
  /** Each block's [time, mel] pooling. */
  pooling: z.array(z.tuple([whole(1, 8), whole(1, 8)])),
  gruUnits: width,
  gruLayers: whole(1, 8),
  dropout: fraction.lt(1),
});

const auxiliaryPooling = z.enum(['attention', 'average']);

export const builtInModelSchema = z.discriminatedUnion('type', [
  common.extend({ type: z.literal('crnn') }),
  common.extend({ type: z.literal('repvgg') }),
  common.extend({ type: z.literal('vggsk'), bottleneck: width, clipBranch: width.optional() }),
  common.extend({
    type: z.literal('mdtc'),
    dilations: z.array(whole(1, 1024)).min(1).max(32),
    hiddenWidth: width,
    auxiliaryPooling,
  }),
  common.extend({ type: z.literal('fdy'), basisKernels: whole(1, 16), temperature: z.number().positive() }),
]);

/** The prefix lets a process without the model's file tell it from a misspelt built-in one. */
export const customTypeSchema = z.templateLiteral(['custom/', z.string().regex(/^[\w-]{1,64}$/)], {
  error: 'a model of your own is named custom/NAME, with letters, digits, - and _',
});

export const customModelSchema = common.extend({
  type: customTypeSchema,
  /** Checked by the model's own schema, in the processes that have its file. */
  settings: z.record(z.string(), z.json()).optional(),
  clipBranch: width.optional(),
  auxiliaryPooling: auxiliaryPooling.optional(),
});

export type BuiltInSettings = z.infer<typeof builtInModelSchema>;
export type CustomSettings = z.infer<typeof customModelSchema>;
export type ModelSettings = BuiltInSettings | CustomSettings;

export const isCustom = (model: { type: string }): model is CustomSettings => model.type.startsWith('custom/');

const BUILT_IN_TYPES: string[] = builtInModelSchema.options.map(({ shape }) => shape.type.value);

/** A union would report the faults of both kinds together. */
export const modelSchema = z
  .looseObject({
    type: z.string().refine((type) => BUILT_IN_TYPES.includes(type) || isCustom({ type }), {
      error: ({ input }) => `${input} is none of ${BUILT_IN_TYPES.join(', ')}; a model of your own is custom/NAME`,
    }),
  })
  .transform((model, context): ModelSettings => {
    const result = (isCustom(model) ? customModelSchema : builtInModelSchema).safeParse(model);
    for (const issue of result.error?.issues ?? []) context.addIssue({ ...issue, continue: false });
    return result.data!;
  });

export type SettingsOf<Type extends ModelSettings['type']> = ModelSettings & { type: Type };
