import type { VNode } from 'preact';
import { useLayoutEffect, useMemo, useState } from 'preact/hooks';
import type { Figure, SweepView, TrialRow } from '../sweep-api.js';
import { counted, FIGURES, param, score, splitPath, whole } from './format.js';
import { setRoute, useRoute } from './address.js';
import { useRows } from './hooks.js';
import { matcher } from './matching.js';
import { Badge, Card, Meter } from './parts.js';
import { useSorting, type Column } from './sorting.js';
import { TrialLink } from './trial-link.js';

const [ROW_HEIGHT, ROWS_IN_SIGHT] = [32, 10];
const TYPING_MILLISECONDS = 300;
const figures = Object.keys(FIGURES) as Figure[];

interface Props {
  sweep: SweepView;
  /** Those that the parallel coordinates let through. */
  trials: TrialRow[];
  compared: Map<number, string>;
  toggle(number: number): void;
  reset?: () => void;
}

const twoLines = (above: string, name: string): VNode => (
  <span>
    <small>{above}</small>
    {name}
  </span>
);

const textsOf = ({ number, state, params, error = '' }: TrialRow): string[] => [
  ...[`#${number}`, state, error],
  ...Object.values(params).map(param),
];

const lossOf = ({ metrics }: TrialRow): number => metrics?.tuningLoss ?? 0;

/** Browsers limit how often the address may change, so it gets the filter when the typing pauses. */
function useFilter(): [filter: string, type: (text: string) => void, settle: () => void] {
  const { filter = '' } = useRoute();
  const [typed, setTyped] = useState<string>();
  function settle(): void {
    if (typed !== undefined) setRoute({ filter: typed });
    setTyped(undefined);
  }
  // A plain effect waits for a frame, in which the last timer could still put older text back.
  useLayoutEffect(() => {
    const timer = setTimeout(settle, TYPING_MILLISECONDS);
    return () => clearTimeout(timer);
  }, [typed]);
  return [typed ?? filter, setTyped, settle];
}

export function Leaderboard({ sweep, trials, compared, toggle, reset }: Props): VNode {
  const [filter, type, settle] = useFilter();
  const names = useMemo(() => [...new Set(sweep.trials.flatMap(({ params }) => Object.keys(params)))], [sweep]);
  const top = useMemo(
    () => sweep.trials.reduce((most, { metrics }) => Math.max(most, metrics?.objective ?? 0), 0),
    [sweep],
  );
  const matching = useMemo(() => {
    const matches = matcher(filter);
    // Sorting is stable, so equal scores keep this order, by which the sweep breaks its ties.
    return trials.filter((trial) => !filter || matches(textsOf(trial))).sort((a, b) => lossOf(a) - lossOf(b));
  }, [trials, filter]);
  const columns: Column<TrialRow>[] = [
    { id: 'trial', head: 'Trial', value: ({ number }) => number },
    { id: 'state', head: 'State', value: ({ state }) => state },
    ...figures.map((name) => ({
      id: name,
      head: twoLines(name.startsWith('test') ? 'test' : 'tuning', FIGURES[name]),
      value: ({ metrics }: TrialRow) => metrics?.[name],
      isScore: true,
    })),
    ...names.map((name) => ({
      id: `.${name}`,
      head: twoLines(...splitPath(name)),
      value: ({ params }: TrialRow) => params[name],
    })),
  ];
  const [sorted, heads] = useSorting(matching, columns, 'objective', 'sort');
  const { onScroll, shown, above, below } = useRows(sorted, ROW_HEIGHT);
  // The table keeps its height however few trials are let through, so that the axes below it stay where they are.
  const spare = ROW_HEIGHT * Math.max(0, Math.min(ROWS_IN_SIGHT, sweep.trials.length) - sorted.length);

  const row = ({ number, state, error, params, metrics, intervals }: TrialRow): VNode => (
    <tr key={number} data-trial={number}>
      <th scope="row">
        <input
          type="checkbox"
          aria-label={`Compare trial ${number}`}
          checked={compared.has(number)}
          style={{ background: compared.get(number) }}
          onChange={() => toggle(number)}
        />
        <TrialLink number={number} />
        {number === sweep.best && <span class="badge best">best</span>}
      </th>
      <td>
        <Badge state={state} />
      </td>
      {error ? (
        <td class="error" colSpan={figures.length} title={error}>
          {error}
        </td>
      ) : (
        figures.map((name) => (
          <td key={name} class={`number ${name}`}>
            {name === 'objective' && metrics && <Meter share={metrics.objective / top} />}
            {score(metrics?.[name])}
            {intervals && <small> ±{score(intervals[name])}</small>}
          </td>
        ))
      )}
      {names.map((name) => (
        <td key={name} class="param" title={JSON.stringify(params[name])}>
          {param(params[name])}
        </td>
      ))}
    </tr>
  );

  const tools = (
    <>
      {reset && (
        <button class="quiet" onClick={reset}>
          Compare the leaders
        </button>
      )}
      <input
        type="search"
        placeholder="Filter"
        aria-label="Filter trials"
        value={filter}
        onInput={({ currentTarget }) => type(currentTarget.value)}
        onBlur={settle}
      />
    </>
  );
  const nothing = trials.length > 0 ? `No match for “${filter.trim()}”.` : 'No match within the ranges on the axes.';
  const part = sorted.length < sweep.trials.length ? `${whole(sorted.length)} of ` : '';
  return (
    <Card title="Leaderboard" note={part + counted(sweep.trials.length, 'trial')} tools={tools}>
      <div class="scroll board" onScroll={onScroll}>
        <table>
          <thead>
            <tr>{heads}</tr>
          </thead>
          <tbody>
            {above > 0 && <tr style={{ height: `${above}px` }} />}
            {shown.map(row)}
            {below > 0 && <tr style={{ height: `${below}px` }} />}
          </tbody>
        </table>
        <p class="spare" style={{ height: `${spare}px` }}>
          {sorted.length === 0 && spare > 0 && nothing}
        </p>
      </div>
    </Card>
  );
}
