// The one spelling of each field that a sweep sets, however it was written.
import { isFields, type Assignment, type Fields } from '../../shared/recipe/layers.js';

/** Opens each mapping that `isGroup` accepts into `field.subfield`, and leaves out a leading `stages.`. */
export function dotted(assignments: Assignment[], isGroup: (fields: Fields) => boolean = () => true): Assignment[] {
  return assignments.flatMap(([field, value]): Assignment[] => {
    const opens = isFields(value) && Object.keys(value).length > 0 && isGroup(value);
    if (!opens) return [[field.replace(/^stages\./, ''), value]];
    const inner = Object.entries(value).map(([name, one]): Assignment => [`${field}.${name}`, one]);
    return dotted(inner, isGroup);
  });
}

export const isOfStage = (stageNames: string[], field: string): boolean => stageNames.includes(field.split('.')[0]);
