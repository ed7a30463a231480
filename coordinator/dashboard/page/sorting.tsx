// A table's order, which the address keeps.
import type { ComponentChildren, VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import { setRoute, useRoute } from './address.js';
import { compare } from './format.js';

export interface Column<Row> {
  id: string;
  head: ComponentChildren;
  value(row: Row): unknown;
  /** Its highest come first. */
  isScore?: boolean;
}

/**
 * The rows in order, and the heads that change it. Rows without a value come last either way. The address's `name` holds
 * a column's id, after a minus if its order is reversed.
 */
export function useSorting<Row>(rows: Row[], columns: Column<Row>[], first: string, name: string): [Row[], VNode[]] {
  const order = useRoute()[name];
  const asked = columns.find(({ id }) => order === id || order === `-${id}`);
  const by = asked ?? columns.find(({ id }) => id === first)!;
  const reversed = order === `-${by.id}`;
  const sign = Boolean(by.isScore) === reversed ? 1 : -1;
  const sorted = useMemo(() => {
    const keyed = rows.map((row) => ({ row, key: by.value(row) ?? undefined }));
    const known = keyed.filter(({ key }) => key !== undefined).sort((a, b) => sign * compare(a.key, b.key));
    return [...known, ...keyed.filter(({ key }) => key === undefined)].map(({ row }) => row);
  }, [rows, by.id, sign]);
  const heads = columns.map(({ id, head, isScore }) => (
    <th
      key={id}
      class={isScore ? 'number' : ''}
      aria-sort={id === by.id ? (sign > 0 ? 'ascending' : 'descending') : undefined}
    >
      <button onClick={() => setRoute({ [name]: id === by.id && !reversed ? `-${id}` : id })}>{head}</button>
    </th>
  ));
  return [sorted, heads];
}
