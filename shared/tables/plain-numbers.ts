// A table of nothing but numbers, as programs write one, is nearly JSON, whose parser is many times quicker than CSV's.
import { readFileSync, statSync } from 'node:fs';
import { findHeader, type Header } from './header.js';

const [NEWLINE, COMMA, SPACE] = Buffer.from('\n, ');
const MOST_BYTES = 2 ** 27;

/** In place. Says whether every row is `width` fields wide. */
function joinWithCommas(rows: Buffer, delimiter: number, width: number): boolean {
  let fields = 1;
  for (let at = 0; at < rows.length; at++) {
    const byte = rows[at];
    if (byte > COMMA && byte !== delimiter) continue;
    if (byte === delimiter) fields++;
    else if (byte === NEWLINE && fields === width) fields = 1;
    else if (byte === NEWLINE || byte === COMMA) return false;
    else continue;
    rows[at] = COMMA;
  }
  return fields === width;
}

/** Reads many tables with `columns`, which mostly share one header. */
export class PlainNumbers {
  private known?: { line: string; header: Header };

  constructor(private readonly columns: string[]) {}

  /** `cells` is [rows, the header's names]. Undefined for any other file: `readTable` reads that, or says why not. */
  read(path: string): { header: Header; cells: number[] } | undefined {
    try {
      const stats = statSync(path);
      if (!stats.isFile() || stats.size > MOST_BYTES) return undefined;
      const bytes = readFileSync(path);
      const start = bytes.indexOf(NEWLINE) + 1;
      const line = bytes.toString('utf8', 0, start);
      if (this.known?.line !== line) this.known = { line, header: findHeader(path, line, this.columns) };
      const { header } = this.known;
      let end = bytes.length;
      while (bytes[end - 1] <= SPACE) end--;
      const rows = bytes.subarray(start, end);
      if (!joinWithCommas(rows, header.delimiter.charCodeAt(0), header.names.length)) return undefined;
      const cells = JSON.parse(`[${rows.toString('latin1')}]`);
      for (let at = 0; at < cells.length; at++) if (!Number.isFinite(cells[at])) return undefined;
      return { header, cells };
    } catch {
      return undefined;
    }
  }
}
