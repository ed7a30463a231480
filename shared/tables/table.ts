import { readFileSync, statSync } from 'node:fs';
import { parse } from 'csv-parse/sync';
import { InputError, messageOf } from '../errors.js';
import { asText, fromText } from './formulas.js';
import { findHeader } from './header.js';
import { Row } from './row.js';

const MAX_TABLE_MIB = 128;
/** A Markdown fence, a rule or a comment, when it is all that a row holds. */
const REMARK = /^(?:(?:`{3}|~{3})\S*|[^\p{L}\p{N}\p{So}]{3,}|#(?:\s.*)?)$/u;

/**
 * Visits each data row of a table that has `columns`. Returns the names of its other columns.
 * `listColumn` holds a list with commas, which a careless conversion or a spreadsheet spreads over the fields after it.
 */
export function readTable(path: string, columns: string[], visit: (row: Row) => void, listColumn?: string): string[] {
  const text = readText(path).replace(/\r\n?/g, '\n');
  const header = findHeader(path, text, columns);
  const row = new Row(path, header);
  const linesAbove = header.line - 1;
  row.line = linesAbove;
  const list = listColumn === undefined ? undefined : header.positions.get(listColumn);

  function onRecord(record: string[], context: { lines: number }): null {
    row.line = linesAbove + context.lines;
    row.fields = record.map((field) => field.trim());
    const width = row.fields.findLastIndex((field) => field !== '') + 1;
    // Joined files repeat their header.
    if (width === 0 || header.names.every((name, index) => name === fromText(row.fields[index] ?? ''))) return null;
    if (width === 1 && REMARK.test(row.fields[0])) return null;
    if (list !== undefined && width > list + 1 && !header.names[list + 1]) {
      if (header.delimiter === ',' && header.names.length === list + 1) {
        row.fields[list] = row.fields.slice(list).join();
        visit(row);
        return null;
      }
      if (row.fields[list + 1]) {
        throw row.error(
          `"${row.fields[list + 1]}" is in an unnamed column after ${listColumn}; put it in that field, or name its column`,
        );
      }
    }
    if (width > header.names.length) {
      throw row.error(
        `${width} fields under a header of ${header.names.length}; name every column, and quote a field that holds the separator`,
      );
    }
    visit(row);
    return null;
  }

  try {
    parse(text.slice(header.start), {
      delimiter: header.delimiter,
      record_delimiter: '\n',
      relax_column_count: true,
      relax_quotes: true,
      ltrim: header.delimiter !== '\t',
      on_record: onRecord,
    });
  } catch (error) {
    if ((error as { code?: string }).code !== 'CSV_QUOTE_NOT_CLOSED') throw error;
    row.line++;
    throw row.error('a quote opens and is never closed');
  }
  const used = new Set(header.positions.values());
  return header.names.filter((name, index) => name !== '' && !used.has(index));
}

export function formatTable(rows: (string | number)[][]): string {
  const quoted = (text: string) => (/["\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
  const written = (field: string | number) => (typeof field === 'number' ? field : quoted(asText(field)));
  return rows.map((row) => `${row.map(written).join('\t')}\n`).join('');
}

function readText(path: string): string {
  let bytes: Buffer;
  try {
    const stats = statSync(path);
    if (!stats.isFile()) throw new Error('it is not a file');
    if (stats.size > MAX_TABLE_MIB * 2 ** 20) throw new Error(`it is over the ${MAX_TABLE_MIB} MiB limit for a table`);
    bytes = readFileSync(path);
  } catch (error) {
    throw new InputError(`Cannot read ${path}: ${messageOf(error)}`);
  }
  const encoding = { fffe: 'utf-16le', feff: 'utf-16be' }[bytes.toString('hex', 0, 2)] ?? 'utf-8';
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    throw new InputError(`${path} is not ${encoding.toUpperCase()} text; save it as UTF-8`);
  }
}
