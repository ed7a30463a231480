import { readFileSync, statSync } from 'node:fs';
import { parse } from 'csv-parse/sync';
import { InputError, messageOf } from '../errors.js';
import { findHeader, type Header } from './header.js';

const MAX_TABLE_MIB = 128;
const NUMBER = /^[+-]?(?:\d+(?:([.,])\d*)?|([.,])\d+)(?:e[+-]?\d+)?$/i;

/** The row that `readTable` is at. It is reused, so take values from it and do not keep it. */
export class Row {
  line = 0;
  fields: string[] = [];
  private firstDecimal?: { mark: string; line: number };

  constructor(
    private readonly path: string,
    private readonly header: Header,
  ) {}

  error(cause: string): InputError {
    return new InputError(`${this.path}, line ${this.line}: ${cause}`);
  }

  /** Empty if the row ends before the column. */
  optionalText(column: string): string {
    const text = this.fields[this.header.positions.get(column)!] ?? '';
    if (text.includes('\n')) throw this.error(`${column} runs over several lines; look for a stray quote above`);
    return text;
  }

  text(column: string): string {
    const text = this.optionalText(column);
    if (text === '') throw this.error(`${column} is empty`);
    return text;
  }

  number(column: string): number {
    const text = this.text(column);
    const match = NUMBER.exec(text);
    const value = Number(text.replace(',', '.'));
    if (!match || !Number.isFinite(value)) throw this.error(`${column} "${text}" is not a number`);
    const mark = match[1] ?? match[2];
    if (mark) {
      // Where both marks occur, one may be grouping thousands.
      const first = (this.firstDecimal ??= { mark, line: this.line });
      if (mark !== first.mark) {
        throw this.error(
          `${column} "${text}" is ambiguous, as line ${first.line} has "${first.mark}" for a decimal mark; use one mark throughout`,
        );
      }
    }
    return value;
  }

  seconds(column: string): number {
    const value = this.number(column);
    if (value < 0) throw this.error(`${column} ${value} is negative`);
    return value;
  }

  span(): { onset: number; offset: number } {
    const onset = this.seconds('onset');
    const offset = this.seconds('offset');
    if (offset < onset) throw this.error(`offset ${offset} is before onset ${onset}`);
    return { onset, offset };
  }
}

/** Visits each data row of a table that has `columns`. Returns the names of its other columns. */
export function readTable(path: string, columns: string[], visit: (row: Row) => void): string[] {
  const text = readText(path).replace(/\r\n?/g, '\n');
  const header = findHeader(path, text, columns);
  const row = new Row(path, header);
  const linesAbove = header.line - 1;
  row.line = linesAbove;

  function onRecord(record: string[], context: { lines: number }): null {
    row.line = linesAbove + context.lines;
    row.fields = record.map((field) => field.trim());
    const width = row.fields.findLastIndex((field) => field !== '') + 1;
    // Joined files repeat their header.
    if (width === 0 || header.names.every((name, index) => name === (row.fields[index] ?? ''))) return null;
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
  const quoted = (field: string) => (/["\t]/.test(field) ? `"${field.replaceAll('"', '""')}"` : field);
  return rows.map((row) => `${row.map((field) => quoted(String(field))).join('\t')}\n`).join('');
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
