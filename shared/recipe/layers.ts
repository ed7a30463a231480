// A recipe is written as layers of fields: what a file extends, the file itself, and then each --set.
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { parse } from 'yaml';
import { InputError, messageOf } from '../errors.js';
import { packagePath } from '../paths.js';

const MAX_BYTES = 2 ** 20;

export type Fields = Record<string, unknown>;

export const isFields = (value: unknown): value is Fields =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

export const builtInRecipes = (): string[] =>
  readdirSync(packagePath('recipes')).map((file) => file.replace(/\.yaml$/, ''));

/** Mappings merge, `null` removes a field, and anything else replaces it. */
export function merge(base: unknown, changes: unknown): unknown {
  if (!isFields(changes)) return changes;
  const merged = new Map(isFields(base) ? Object.entries(base) : []);
  for (const [name, value] of Object.entries(changes)) {
    if (value === null) merged.delete(name);
    else merged.set(name, merge(merged.get(name), value));
  }
  return Object.fromEntries(merged);
}

export function parseYaml(text: string, source: string): unknown {
  try {
    return parse(text);
  } catch (error) {
    throw new InputError(`${source}: ${messageOf(error).split('\n')[0].replace(/:$/, '')}`);
  }
}

/** A stage's `extends` is left as `layers`, since it lies beneath the fields that all stages share. */
function withStageLayers(stages: unknown, path: string, descendants: string[]): Fields {
  if (!isFields(stages)) throw new InputError(`${path}: stages is a mapping of names to fields`);
  const entries = Object.entries(stages).map(([name, stage]) => {
    if (!isFields(stage)) throw new InputError(`${path}: stages.${name} is a mapping of fields to values`);
    const { extends: parent, ...fields } = stage;
    return [
      name,
      parent === undefined ? fields : { ...fields, layers: readLayers(String(parent), dirname(path), descendants) },
    ];
  });
  return Object.fromEntries(entries);
}

export function readLayers(name: string, folder = '.', descendants: string[] = []): Fields[] {
  const path = builtInRecipes().includes(name) ? packagePath('recipes', `${name}.yaml`) : resolve(folder, name);
  const file = statSync(path, { throwIfNoEntry: false });
  if (!file?.isFile()) {
    throw new InputError(`${name} is neither a file nor a built-in recipe (${builtInRecipes().join(', ')})`);
  }
  if (file.size > MAX_BYTES) throw new InputError(`${path}: a recipe may be 1 MiB at most`);
  if (descendants.includes(path)) throw new InputError(`${path}: extends itself`);
  const content = parseYaml(readFileSync(path, 'utf8'), path);
  if (!isFields(content)) throw new InputError(`${path}: a recipe is a YAML mapping of fields to values`);
  const { extends: parent, stages, ...fields } = content;
  const chain = [...descendants, path];
  const own = stages === undefined ? fields : { ...fields, stages: withStageLayers(stages, path, chain) };
  return [...(parent === undefined ? [] : readLayers(String(parent), dirname(path), chain)), own];
}

/** `FIELD.SUBFIELD`, with a stage's name in front to reach that stage alone, and the value to lay over it. */
export type Assignment = [field: string, value: unknown];

export function parseAssignment(assignment: string): Assignment {
  const [, field, text] = /^([^=]+)=(.+)$/s.exec(assignment) ?? [];
  if (!field) throw new InputError(`--set ${assignment}: expected FIELD=VALUE`);
  return [field, parseYaml(text, `--set ${assignment}`)];
}

export function assignmentLayer([field, value]: Assignment, stageNames: string[]): Fields {
  const path = field.split('.').map((name) => name.trim());
  if (stageNames.includes(path[0])) path.unshift('stages');
  if (path[0] === 'stages' && !(stageNames.includes(path[1]) && (path.length > 2 || isFields(value)))) {
    throw new InputError(`${field}: expected STAGE.FIELD=VALUE; the stages are ${stageNames.join(', ') || 'none'}`);
  }
  return path.reduceRight((inner, name) => ({ [name]: inner }), value) as Fields;
}

/** The fields in which two recipes differ, each as `field: old -> new`. */
export function differences(before: unknown, after: unknown, path: string[] = []): string[] {
  if (isFields(before) && isFields(after)) {
    const names = new Set([...Object.keys(before), ...Object.keys(after)]);
    return [...names].flatMap((name) => differences(before[name], after[name], [...path, name]));
  }
  const [old, now] = [before, after].map((value) => JSON.stringify(value) ?? 'unset');
  return old === now ? [] : [`${path.join('.')}: ${old} -> ${now}`];
}
