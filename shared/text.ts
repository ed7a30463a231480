/** Names and messages come from other machines, and must not drive the terminal. */
export const printable = (text: string): string => text.replace(/[^\P{Cc}\n]/gu, '?');

export const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;

/** Rows as left-aligned columns. */
export function columns(rows: string[][]): string {
  const widths = rows[0].map((_, column) => rows.reduce((most, row) => Math.max(most, row[column].length), 0));
  const line = (row: string[]): string => row.map((cell, column) => cell.padEnd(widths[column])).join('  ');
  return printable(rows.map((row) => line(row).trimEnd()).join('\n'));
}
