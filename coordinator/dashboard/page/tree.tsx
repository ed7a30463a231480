import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import type { SweepView } from '../sweep-api.js';
import { counted, percent, score, whole } from './format.js';
import { useRows } from './hooks.js';
import { Card, Swatch } from './parts.js';
import { treeRows, type Cell } from './tree-rows.js';
import { TrialLink } from './trial-link.js';

const ROW_HEIGHT = 36;

export function StageTree({ sweep, compared }: { sweep: SweepView; compared: Map<number, string> }): VNode {
  const { stages, trials } = sweep;
  const rows = useMemo(() => treeRows(stages), [sweep]);
  const users = useMemo(() => {
    const numbers = stages.map((): number[] => []);
    for (const trial of trials) for (const place of new Set(trial.stages.flat())) numbers[place].push(trial.number);
    return numbers;
  }, [sweep]);
  const { onScroll, shown, first, above, below } = useRows(rows, ROW_HEIGHT);

  function node(place: number): VNode {
    const { name, state, step, steps, note } = stages[place];
    const about = [
      `${name} is ${state}, at step ${whole(step)} of ${whole(steps)}`,
      counted(users[place].length, 'trial'),
      note,
    ];
    return (
      <span class={`node ${state}`} title={about.filter(Boolean).join('\n')}>
        <i style={{ width: percent(step / steps) }} />
        <span>{name}</span>
        {users[place].length > 1 && <small>×{users[place].length}</small>}
      </span>
    );
  }

  function row(cells: Cell[], index: number): VNode {
    const { number, state, metrics } = trials[users[cells.at(-1)!.stage!][0] - 1];
    return (
      <div class="branch" key={first + index}>
        {cells.map(({ stage, fromAbove, goesDown }, depth) => (
          <span
            key={depth}
            class={['cell', fromAbove && 'from-above', goesDown && 'goes-down', stage === undefined && 'passing']
              .filter(Boolean)
              .join(' ')}
          >
            {stage !== undefined && node(stage)}
          </span>
        ))}
        <TrialLink number={number}>
          <Swatch colour={compared.get(number)} />#{number}{' '}
          {state === 'failed' ? <b class="error">failed</b> : <b>{score(metrics?.objective)}</b>}
          {state === 'pruned' && <small> pruned</small>}
        </TrialLink>
      </div>
    );
  }

  return (
    <Card title="Stages" note={`${counted(stages.length, 'stage')}, each trained once`}>
      <div class="scroll tree" onScroll={onScroll}>
        <div style={{ paddingTop: `${above}px`, paddingBottom: `${below}px` }}>{shown.map(row)}</div>
      </div>
    </Card>
  );
}
