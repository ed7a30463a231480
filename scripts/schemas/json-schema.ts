import { z } from 'zod';

export interface Schema {
  properties?: Record<string, Schema>;
  description?: string;
  type?: string | string[];
  enum?: unknown[];
  anyOf?: Schema[];
  [keyword: string]: unknown;
}

/** The draft that editors support best. */
export const DRAFT = 'http://json-schema.org/draft-07/schema#';

export function fromZod(schema: z.ZodType): Schema {
  const json = z.toJSONSchema(schema, { target: 'draft-07', io: 'input' }) as Schema;
  delete json.$schema;
  return json;
}

export const mapping = (properties: Record<string, Schema>): Schema => ({
  type: 'object',
  properties,
  additionalProperties: false,
});

export const mapProperties = (
  properties: Record<string, Schema>,
  change: (schema: Schema, name: string) => Schema,
): Record<string, Schema> =>
  Object.fromEntries(Object.entries(properties).map(([name, schema]) => [name, change(schema, name)]));

/** Each field at any depth of mappings, by its dotted path. */
export const fieldsOf = ({ properties = {} }: Schema, prefix = ''): [string, Schema][] =>
  Object.entries(properties).flatMap(([name, field]) => [
    [prefix + name, field],
    ...fieldsOf(field, `${prefix}${name}.`),
  ]);

/** Adds descriptions in place, by dotted path. */
export function describe(schema: Schema, descriptions: Record<string, string>): Schema {
  const fields = new Map(fieldsOf(schema));
  for (const [path, description] of Object.entries(descriptions)) {
    Object.assign(fields.get(path) ?? {}, { description });
  }
  return schema;
}
