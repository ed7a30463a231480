// What a client submits.
import { z } from 'zod';
import type { Device } from '../shared/engine/devices.js';

export const recipeSourceSchema = z.strictObject({
  name: z.string(),
  layers: z.array(z.record(z.string(), z.unknown())),
});

export const assignmentsSchema = z.array(z.tuple([z.string(), z.unknown()]));

export const runSettingsSchema = z.strictObject({ recipe: recipeSourceSchema, set: assignmentsSchema });

export type RunSettings = z.infer<typeof runSettingsSchema>;

export interface Submission<Settings> {
  settings: Settings;
  /** As `Folders` takes them. */
  data: string;
  out: string;
  threads?: number;
  /** Moves the work to this kind of worker. */
  device?: Device['kind'];
}
