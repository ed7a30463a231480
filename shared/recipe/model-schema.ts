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

export const modelSchema = z.discriminatedUnion('type', [
  common.extend({ type: z.literal('crnn') }),
  common.extend({ type: z.literal('repvgg') }),
  common.extend({ type: z.literal('vggsk'), bottleneck: width, clipBranch: width.optional() }),
  common.extend({
    type: z.literal('mdtc'),
    dilations: z.array(whole(1, 1024)).min(1).max(32),
    hiddenWidth: width,
    auxiliaryPooling: z.enum(['attention', 'average']),
  }),
  common.extend({ type: z.literal('fdy'), basisKernels: whole(1, 16), temperature: z.number().positive() }),
]);

export type ModelSettings = z.infer<typeof modelSchema>;
export type SettingsOf<Type extends ModelSettings['type']> = ModelSettings & { type: Type };
