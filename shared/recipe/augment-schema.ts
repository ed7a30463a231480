import { z } from 'zod';
import { fraction, interval, whole } from './fields.js';

export const augmentSchema = z.strictObject({
  mixup: z
    .strictObject({
      probability: fraction,
      alpha: z.number().positive().max(4),
      unlabelled: z.boolean().default(false),
    })
    .optional(),
  filter: z
    .strictObject({
      kind: z.enum(['step', 'linear']),
      /** These three default to the figures of Nam et al. for the kind. */
      bands: interval(whole(1, 64)).optional(),
      narrowest: whole(1, 512).optional(),
      decibels: interval(z.number().min(-60).max(60)).optional(),
      /** The student and the mean teacher each get a draw of their own. */
      separate: z.boolean().default(true),
    })
    .optional(),
  timeShift: z.strictObject({ seconds: z.number().positive() }).optional(),
  timeMask: z.strictObject({ share: interval(fraction) }).optional(),
  frequencyMask: z.strictObject({ share: interval(fraction) }).optional(),
  cutout: z.strictObject({ count: whole(1, 64), share: fraction }).optional(),
});

export type AugmentSettings = Required<z.infer<typeof augmentSchema>>;
