import { readdirSync, readFileSync, statSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { parse } from 'yaml';
import { InputError, messageOf } from '../errors.js';
import { packagePath } from '../paths.js';
import { recipeSchema, type Recipe } from './schema.js';

const MAX_BYTES = 2 ** 20;

type Fields = Record<string, unknown>;

const isFields = (value: unknown): value is Fields =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

export const builtInRecipes = (): string[] =>
  readdirSync(packagePath('recipes')).map((file) => file.replace(/\.yaml$/, ''));

/** Mappings merge, `null` removes a field, and anything else replaces it. */
function merge(base: unknown, changes: unknown): unknown {
  if (!isFields(changes)) return changes;
  const merged = new Map(isFields(base) ? Object.entries(base) : []);
  for (const [name, value] of Object.entries(changes)) {
    if (value === null) merged.delete(name);
    else merged.set(name, merge(merged.get(name), value));
  }
  return Object.fromEntries(merged);
}

function parseYaml(text: string, source: string): unknown {
  try {
    return parse(text);
  } catch (error) {
    throw new InputError(`${source}: ${messageOf(error).split('\n')[0].replace(/:$/, '')}`);
  }
}

function readFields(name: string, folder: string, descendants: string[]): unknown {
  const path = builtInRecipes().includes(name) ? packagePath('recipes', `${name}.yaml`) : resolve(folder, name);
  const file = statSync(path, { throwIfNoEntry: false });
  if (!file?.isFile()) {
    throw new InputError(`${name} is neither a file nor a built-in recipe (${builtInRecipes().join(', ')})`);
  }
  if (file.size > MAX_BYTES) throw new InputError(`${path}: a recipe may be 1 MiB at most`);
  if (descendants.includes(path)) throw new InputError(`${path}: extends itself`);
  const content = parseYaml(readFileSync(path, 'utf8'), path);
  if (!isFields(content)) throw new InputError(`${path}: a recipe is a YAML mapping of fields to values`);
  const { extends: parent, ...fields } = content;
  return merge(parent === undefined ? {} : readFields(String(parent), dirname(path), [...descendants, path]), fields);
}

function parseAssignment(assignment: string): unknown {
  const [, field, text] = /^([^=]+)=(.+)$/s.exec(assignment) ?? [];
  if (!field) throw new InputError(`--set ${assignment}: expected FIELD=VALUE`);
  const value = parseYaml(text, `--set ${assignment}`);
  return field.split('.').reduceRight((inner, name) => ({ [name.trim()]: inner }), value);
}

export function checkRecipe(fields: unknown, source: string): Recipe {
  const result = recipeSchema.safeParse(fields);
  if (result.success) return result.data;
  const problems = result.error.issues.flatMap((issue) =>
    issue.code === 'unrecognized_keys'
      ? issue.keys.map((key) => `unknown field ${[...issue.path, key].join('.')}`)
      : `${issue.path.join('.')}: ${issue.message}`,
  );
  throw new InputError(`${source}: ${problems.join('; ')}`);
}

/** `name` is a built-in recipe or a YAML file, and each assignment is `field.subfield=value`. */
export function loadRecipe(name: string, assignments: string[] = []): Recipe {
  const fields = assignments.map(parseAssignment).reduce(merge, readFields(name, '.', []));
  return checkRecipe(fields, `recipe ${name}`);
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
