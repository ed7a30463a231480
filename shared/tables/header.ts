import { InputError } from '../errors.js';
import { fromText } from './formulas.js';

const DELIMITERS = ['\t', ';', ','];
const LINES_SEARCHED = 50;

export interface Header {
  line: number;
  /** Where the header's line begins in the text. */
  start: number;
  delimiter: string;
  names: string[];
  /** The field index of each column asked for. */
  positions: Map<string, number>;
}

const loosely = (name: string) =>
  name
    .normalize()
    .toLowerCase()
    .replace(/[\s-]+/g, '_');

/** The header is the first line that names every column, and the delimiter is the one under which it does. */
export function findHeader(path: string, text: string, columns: string[]): Header {
  if (text.trim() === '') throw new InputError(`${path} is empty; it needs a header with ${columns.join(', ')}`);
  let closest = { line: 1, missing: columns };
  let start = 0;
  for (const [index, content] of text.split('\n', LINES_SEARCHED).entries()) {
    const line = index + 1;
    for (const delimiter of DELIMITERS) {
      const names = splitNames(content, delimiter);
      const found = locateColumns(names, columns);
      const missing = columns.filter((_, column) => found[column].length === 0);
      if (missing.length === 0) {
        const repeated = columns.find((_, column) => found[column].length > 1);
        if (repeated) throw new InputError(`${path}, line ${line}: more than one column is named ${repeated}`);
        const positions = new Map(columns.map((name, column) => [name, found[column][0]]));
        return { line, start, delimiter, names, positions };
      }
      if (missing.length < closest.missing.length) closest = { line, missing };
    }
    start += content.length + 1;
  }
  throw new InputError(
    `${path}, line ${closest.line}: the header has no column ${closest.missing.join(', ')} ` +
      '(columns are separated by tabs, commas or semicolons)',
  );
}

/** Lenient, because a title line need not be valid CSV. */
function splitNames(content: string, delimiter: string): string[] {
  const field = new RegExp(`${delimiter}(?: *"((?:[^"]|"")*)" *(?=${delimiter}|$)|([^${delimiter}]*))`, 'g');
  const matches = [...`${delimiter}${content}`.matchAll(field)];
  return matches.map(([, quoted, bare]) => fromText((quoted?.replaceAll('""', '"') ?? bare).trim()));
}

/** Each column's candidate fields. An exact name matches no other column, as classes may differ only in case. */
function locateColumns(names: string[], columns: string[]): number[][] {
  const asked = new Set(columns);
  const keys = names.map((name) => (asked.has(name) ? undefined : loosely(name)));
  return columns.map((column) => {
    const key = loosely(column);
    return [...names.keys()].filter((index) => names[index] === column || keys[index] === key);
  });
}
