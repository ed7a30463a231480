// The HTK mel scale, with 0 at the settings' lowest frequency and 1 at their highest.
import type { FeatureSettings } from '../recipe/schema.js';

const melOf = (hertz: number): number => Math.log1p(hertz / 700);

export const melPlace = ({ minHz, maxHz }: FeatureSettings, hertz: number): number =>
  (melOf(hertz) - melOf(minHz)) / (melOf(maxHz) - melOf(minHz));

export const hertzAt = ({ minHz, maxHz }: FeatureSettings, place: number): number =>
  700 * Math.expm1(melOf(minHz) + (melOf(maxHz) - melOf(minHz)) * place);
