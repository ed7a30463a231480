import { InputError } from './errors.js';

/** Names and messages come from other machines, and must not drive the terminal. */
export const printable = (text: string): string => text.replace(/[^\P{Cc}\n]/gu, '?');

/** For a message that quotes its input. Both ends stay, as the place comes first and the cause last. */
export const shortened = (text: string): string =>
  text.length > 400 ? `${text.slice(0, 200)} ... ${text.slice(-200)}` : text;

export const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;

/** As one word of a POSIX shell's command. */
export const shellWord = (text: string): string =>
  /^[\w@%+:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;

/** Rows as left-aligned columns. */
export function columns(rows: string[][]): string {
  const widths = rows[0].map((_, column) => rows.reduce((most, row) => Math.max(most, row[column].length), 0));
  const line = (row: string[]): string => row.map((cell, column) => cell.padEnd(widths[column])).join('  ');
  return printable(rows.map((row) => line(row).trimEnd()).join('\n'));
}

const NAMES_SHOWN = 5;

export function listSome(names: string[]): string {
  const more = names.length - NAMES_SHOWN;
  return names.slice(0, NAMES_SHOWN).join(', ') + (more > 0 ? ` and ${more} more` : '');
}

/** A line for a result's `notes`, or none if it applies to nothing. */
export function noteOn(subject: string, names: Iterable<string>): string[] {
  const distinct = [...new Set(names)];
  return distinct.length === 0 ? [] : [`${subject} (${distinct.length}): ${listSome(distinct)}`];
}

/** HOST:PORT, with an IPv6 host in brackets. */
export function splitAddress(address: string): { host: string; port: number } {
  const [, bracketed, plain, port] = /^(?:\[([\da-f:.]+)\]|([\w.-]+)):(\d{1,5})$/i.exec(address) ?? [];
  if (!(Number(port) < 2 ** 16)) throw new InputError('an address is HOST:PORT, such as 127.0.0.1:7070');
  return { host: bracketed ?? plain, port: Number(port) };
}
