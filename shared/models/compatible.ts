import { frameSeconds, type Recipe } from '../recipe/schema.js';

export interface Outputs {
  recipe: Recipe;
  classes: string[];
}

/**
 * Why `model`'s frame scores cannot be set beside `other`'s, as words to follow its name, or undefined if they can.
 * `otherName` is what those words call the other.
 */
export function outputMismatch(model: Outputs, other: Outputs, otherName: string): string | undefined {
  if (JSON.stringify(model.classes) !== JSON.stringify(other.classes)) {
    return `has the classes ${model.classes.join(', ')}, and ${otherName} has ${other.classes.join(', ')}`;
  }
  const [own, others] = [model, other].map(({ recipe }) => Number((1000 * frameSeconds(recipe)).toFixed(6)));
  return own === others ? undefined : `gives a frame every ${own} ms, and ${otherName} one every ${others} ms`;
}
