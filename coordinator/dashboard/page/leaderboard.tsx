import type { VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import type { Figure, SweepView, TrialRow } from '../sweep-api.js';
import { counted, FIGURES, param, score, splitPath, whole } from './format.js';
import { linkTo } from './address.js';
import { useRows } from './hooks.js';
import { Badge, Card, Meter, useSorting, type Column } from './parts.js';

const ROW_HEIGHT = 32;
const figures = Object.keys(FIGURES) as Figure[];

interface Props {
  id: string;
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

const textOf = ({ number, state, params, error }: TrialRow): string =>
  [`#${number}`, state, error, ...Object.values(params).map(param)].join(' ').toLowerCase();

const lossOf = ({ metrics }: TrialRow): number => metrics?.tuningLoss ?? 0;

export function Leaderboard({ id, sweep, trials, compared, toggle, reset }: Props): VNode {
  const [filter, setFilter] = useState('');
  const names = useMemo(() => [...new Set(sweep.trials.flatMap(({ params }) => Object.keys(params)))], [sweep]);
  const top = useMemo(
    () => sweep.trials.reduce((most, { metrics }) => Math.max(most, metrics?.objective ?? 0), 0),
    [sweep],
  );
  const matching = useMemo(
    // Sorting is stable, so equal scores keep this order, by which the sweep breaks its ties.
    () =>
      trials
        .filter((trial) => !filter || textOf(trial).includes(filter.toLowerCase()))
        .sort((a, b) => lossOf(a) - lossOf(b)),
    [trials, filter],
  );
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
  const [sorted, heads] = useSorting(matching, columns, 'objective');
  const { onScroll, shown, above, below } = useRows(sorted, ROW_HEIGHT);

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
        <a href={linkTo({ job: id, tab: 'Scores', trial: String(number) })}>#{number}</a>
        {number === sweep.best && <span class="badge best">best</span>}
      </th>
      <td title={error}>
        <Badge state={state} />
      </td>
      {figures.map((name) => (
        <td key={name} class={`number ${name}`}>
          {name === 'objective' && metrics && <Meter share={metrics.objective / top} />}
          {score(metrics?.[name])}
          {intervals && <small> ±{score(intervals[name])}</small>}
        </td>
      ))}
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
        onInput={({ currentTarget }) => setFilter(currentTarget.value)}
      />
    </>
  );
  const part = sorted.length < sweep.trials.length ? `${whole(sorted.length)} of ` : '';
  return (
    <Card title="Leaderboard" note={part + counted(sweep.trials.length, 'trial')} tools={tools}>
      <div class="scroll" onScroll={onScroll}>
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
      </div>
    </Card>
  );
}
