import { readdirSync } from 'node:fs';
import { InputError, messageOf } from '../errors.js';

/** The names of a folder's tables and of its other entries, sorted. */
export function listTables(folder: string): { tables: string[]; others: string[] } {
  let names: string[];
  try {
    names = readdirSync(folder).sort();
  } catch (error) {
    throw new InputError(`Cannot read the folder ${folder}: ${messageOf(error)}`);
  }
  const visible = names.filter((name) => !name.startsWith('.'));
  const isTable = (name: string) => /\.[tc]sv$/i.test(name);
  const tables = visible.filter(isTable);
  if (tables.length === 0) throw new InputError(`${folder} holds no .tsv or .csv table`);
  return { tables, others: visible.filter((name) => !isTable(name)) };
}
