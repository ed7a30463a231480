// The clips of a split, beside the one that is chosen.
import type { VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import type { ClipList, ClipView, Split } from '../clip-api.js';
import { Clip } from './clip.js';
import { whole } from './format.js';
import { useApi, useRows } from './hooks.js';
import { Card, Choice, Empty, Problem } from './parts.js';
import type { ModelProps } from './scores.js';

const ROW_HEIGHT = 46;
const SPLITS: Split[] = ['test', 'tuning'];

export function Clips({ path, scores }: ModelProps): VNode {
  const model = `${scores.stage} ${scores.bestStep}`;
  const [{ split, chosen }, setPlace] = useState({ split: 'test' as Split, chosen: 0 });
  const [filter, setFilter] = useState('');
  const list = useApi<ClipList>(`${path}/clips/${split}`);
  const clipPath = `${path}/clips/${split}/${chosen}`;
  const clip = useApi<ClipView>(`${clipPath}?model=${encodeURIComponent(model)}`);
  const matching = useMemo(
    () =>
      (list.value?.clips ?? [])
        .map((one, index) => ({ ...one, index }))
        .filter(({ name, labels }) =>
          [name, ...labels].some((text) => text.toLowerCase().includes(filter.toLowerCase())),
        ),
    [list.value, filter],
  );
  const { onScroll, shown, above, below } = useRows(matching, ROW_HEIGHT);
  const splits = (
    <Choice label="Split" options={SPLITS} value={split} onChange={(split) => setPlace({ split, chosen: 0 })} />
  );
  return (
    <div class="clips">
      <Card title="Clips" note={whole(matching.length)} tools={splits}>
        <input
          type="search"
          placeholder="Name or class"
          aria-label="Filter clips"
          onInput={({ currentTarget }) => setFilter(currentTarget.value)}
        />
        <div class="scroll" onScroll={onScroll}>
          <div style={{ paddingTop: `${above}px`, paddingBottom: `${below}px` }}>
            {shown.map(({ name, labels, index }) => (
              <button key={index} aria-current={index === chosen} onClick={() => setPlace({ split, chosen: index })}>
                <span>{name}</span>
                <small>{labels.join(', ') || 'no events'}</small>
              </button>
            ))}
          </div>
        </div>
      </Card>
      <div class={clip.stale ? 'stale' : ''}>
        <Problem>{list.error ?? clip.error}</Problem>
        {clip.value && <Clip clip={clip.value} path={clip.stale ? undefined : clipPath} />}
        {!clip.value && clip.stale && <Empty>Loading the model…</Empty>}
      </div>
    </div>
  );
}
