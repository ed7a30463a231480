import { InputError } from '../errors.js';
import { fromText } from './formulas.js';
import type { Header } from './header.js';

const CONTROL = /[^\P{Cc}\t]/u;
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
    if (CONTROL.test(text)) {
      if (text.includes('\n')) throw this.error(`${column} runs over several lines; look for a stray quote above`);
      throw this.error(`${column} ${JSON.stringify(text)} holds a control character`);
    }
    return fromText(text);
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
