// The clips of a split with their errors, beside the one that is chosen.
import type { VNode } from 'preact';
import { useLayoutEffect, useMemo, useRef } from 'preact/hooks';
import type { ClipView, Followed } from '../clip-api.js';
import { setRoute, useRoute } from './address.js';
import { Clip, withQuery } from './clip.js';
import { errorFilter, listed, ORDERS, SHOWN, type Listed } from './clip-rows.js';
import { counted, whole } from './format.js';
import { useApi, useRows } from './hooks.js';
import { Card, Empty, Menu, Problem } from './parts.js';
import { useSettled } from './settled.js';
import { classColours, SplitChoice, useSplit, Working, type ModelProps, type ShownSplit } from './split.js';

const ROW_HEIGHT = 46;

function Row({ row, isChosen }: { row: Listed; isChosen: boolean }): VNode {
  const { name, labels, misses, falseAlarms, leftOut } = row;
  const [file, folder] = name.split('/').reverse();
  const about = leftOut ? `left out: ${leftOut}` : labels.join(', ') || 'no events';
  const choose = () => isChosen || setRoute({ clip: name, zoom: undefined }, { step: true });
  return (
    <button aria-current={isChosen} title={name} onClick={choose}>
      <span>{file}</span>
      <small title={about}>{folder ? `${folder} · ${about}` : about}</small>
      <b class="misses">{misses > 0 && `${whole(misses)} missed`}</b>
      <b class="false-alarms">{falseAlarms > 0 && `${whole(falseAlarms)} false`}</b>
    </button>
  );
}

/** The list goes back to its top when `filters` change. */
function Rows({ rows, chosen, filters }: { rows: Listed[]; chosen?: string; filters: string }): VNode {
  const { onScroll, shown, above, below } = useRows(rows, ROW_HEIGHT);
  const box = useRef<HTMLDivElement>(null);
  const place = rows.findIndex(({ name }) => name === chosen);
  useLayoutEffect(() => void (box.current!.scrollTop = 0), [filters]);
  // After a reload, Back or a link, the chosen clip may be far down.
  useLayoutEffect(() => {
    const { scrollTop, clientHeight } = box.current!;
    const top = place * ROW_HEIGHT;
    if (place < 0 || (top > scrollTop - ROW_HEIGHT && top < scrollTop + clientHeight)) return;
    box.current!.scrollTop = top - (clientHeight - ROW_HEIGHT) / 2;
  }, [chosen]);
  return (
    <div class="scroll" ref={box} onScroll={onScroll}>
      <div style={{ paddingTop: `${above}px`, paddingBottom: `${below}px` }}>
        {shown.map((row) => (
          <Row key={row.name} row={row} isChosen={row.name === chosen} />
        ))}
      </div>
    </div>
  );
}

function List({ shown: { split, report, progress, isOutdated, problem } }: { shown: ShownSplit }): VNode {
  const route = useRoute();
  const { clip, clipClass, clipShow, clipDuring, clipSort } = route;
  const text = useSettled('clipText');
  const rows = useMemo(
    () => listed(report?.clips ?? [], { ...route, clipText: text.now }),
    [report, text.now, clipClass, clipShow, clipDuring, clipSort],
  );
  // In the address, so that the clip stays when the errors arrive and change the order.
  useLayoutEffect(() => void (!clip && rows.length > 0 && setRoute({ clip: rows[0].name })), [clip, rows]);

  const labels = [...new Set([...(report?.labels ?? []), ...(clipClass ? [clipClass] : [])])];
  const total = report?.clips.length ?? 0;
  const menu = (label: string, name: string, options: readonly string[]): VNode => (
    <Menu
      {...{ label, options }}
      value={options.find((option) => option === route[name]) ?? options[0]}
      onChange={(value) =>
        setRoute({
          [name]: value === options[0] ? undefined : value,
          clipDuring: name === 'clipSort' ? clipDuring : undefined,
        })
      }
    />
  );
  const count = report && (rows.length < total ? `${whole(rows.length)} of ${whole(total)}` : whole(total));
  const sum = (name: 'misses' | 'falseAlarms'): number => rows.reduce((all, row) => all + row[name], 0);
  return (
    <Card title="Clips" note={count} tools={<SplitChoice split={split} />}>
      <div class="filters">
        <input
          type="search"
          placeholder="Name or class"
          aria-label="Filter clips"
          value={text.now ?? ''}
          onInput={({ currentTarget }) => text.set(currentTarget.value)}
        />
        {menu('Class', 'clipClass', ['all classes', ...labels])}
        {menu('Show', 'clipShow', SHOWN)}
        {menu('Order', 'clipSort', ORDERS)}
        {clipDuring && (
          <button class="chip" title="Remove this filter" onClick={() => setRoute({ clipDuring: undefined })}>
            during <b>{clipDuring}</b> ×
          </button>
        )}
      </div>
      {progress && <Working progress={progress} />}
      <div class={isOutdated ? 'stale' : ''}>
        {report?.classes && (
          <p class="note totals">{`${whole(sum('misses'))} missed · ${counted(sum('falseAlarms'), 'false alarm')}`}</p>
        )}
        {rows.length > 0 && (
          <Rows
            filters={[split, text.now, clipClass, clipShow, clipDuring, clipSort].join()}
            rows={rows}
            chosen={clip}
          />
        )}
        {report && rows.length === 0 && !progress && (
          <Empty>{total > 0 ? 'No clip matches.' : `The ${split} split has no clips.`}</Empty>
        )}
        {!report && !problem && <Empty>Reading the data set…</Empty>}
      </div>
    </Card>
  );
}

export function Clips({ path: subject, scores }: ModelProps): VNode {
  const route = useRoute();
  const shown = useSplit(subject);
  const { path, model, report } = shown;
  const wanted = route.clip && withQuery(`${path}/clip`, { name: route.clip });
  const { value: answer, stale, error } = useApi<Followed<ClipView>>(wanted || undefined, 'live');
  // The last clip stays, dimmed, until there is an answer about the next.
  const held = useRef<{ path: string; clip?: ClipView }>(undefined);
  if (!stale || !wanted) held.current = { path, clip: wanted ? answer?.value : undefined };
  const { clip, path: from } = held.current ?? {};
  const { progress, problem } = (wanted && !stale && answer) || {};
  const colourOf = classColours(scores, report?.labels);
  return (
    <>
      <p class="note" aria-label="Model">
        {model ? (
          <>
            The <b>{model.weights}</b> weights of stage <b>{model.stage}</b>, from step {whole(model.bestStep)}, with
            the model's own post-processing
          </>
        ) : (
          '…'
        )}
      </p>
      <Problem>{shown.problem}</Problem>
      <div class="clips">
        <List shown={shown} />
        <div>
          {problem !== shown.problem && <Problem>{problem}</Problem>}
          <Problem>{error}</Problem>
          {progress && <Working progress={progress} />}
          {wanted && stale && !clip && <Empty>Opening the clip…</Empty>}
          {clip && (
            <div class={stale ? 'stale' : ''} inert={stale}>
              <Clip key={clip.revision} path={from!} filter={errorFilter(route)} {...{ clip, colourOf, stale }} />
            </div>
          )}
        </div>
      </div>
    </>
  );
}
