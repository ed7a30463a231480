import type { ComponentChildren, VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { compare } from './format.js';

export interface Column<Row> {
  id: string;
  head: ComponentChildren;
  value(row: Row): unknown;
  /** Its highest come first. */
  isScore?: boolean;
}

/** The rows in order, and the heads that change it. Rows without a value come last either way. */
export function useSorting<Row>(rows: Row[], columns: Column<Row>[], first: string): [Row[], VNode[]] {
  const [order, setOrder] = useState({ id: first, reversed: false });
  const by = columns.find(({ id }) => id === order.id) ?? columns[0];
  const sign = Boolean(by.isScore) === order.reversed ? 1 : -1;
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
      <button onClick={() => setOrder({ id, reversed: id === by.id && !order.reversed })}>{head}</button>
    </th>
  ));
  return [sorted, heads];
}
