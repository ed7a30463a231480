import { z } from 'zod';

export const whole = (least: number, most: number): z.ZodInt => z.int().min(least).max(most);
export const fraction = z.number().min(0).max(1);

export const interval = (bound: z.ZodNumber): z.ZodType<[number, number]> =>
  z.tuple([bound, bound]).refine(([low, high]) => low <= high, 'the first bound is above the second');
