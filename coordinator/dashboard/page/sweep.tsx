import type { VNode } from 'preact';
import { useMemo, useRef } from 'preact/hooks';
import type { State } from '../api.js';
import type { SweepView, TrialRow } from '../sweep-api.js';
import { setRoute, useRoute } from './address.js';
import { axesOf, isWithin, rangesIn } from './axes.js';
import { CurvesCard } from './curves.js';
import { Failures } from './failures.js';
import { colour, counted, percent, score, whole } from './format.js';
import { ImportanceCard } from './importance.js';
import { Leaderboard } from './leaderboard.js';
import { Parallel } from './parallel.js';
import { Tile } from './parts.js';
import { MOST_TICKED, tickedIn, tickedText } from './ticked.js';
import { StageTree } from './tree.js';

const LEADERS = 5;
const STATES: State[] = ['finished', 'pruned', 'failed', 'cancelled', 'running', 'queued'];

function Tiles({ sweep: { trials, stages, planned, best, objective, stepsUnshared } }: { sweep: SweepView }): VNode {
  const leader = trials[(best ?? 0) - 1]?.metrics;
  const counts = STATES.map((state) => [state, trials.filter((trial) => trial.state === state).length] as const);
  const present = counts.filter(([, count]) => count > 0);
  const ended = trials.filter(({ state }) => state !== 'running' && state !== 'queued').length;
  const steps = stages.reduce((sum, { step }) => sum + step, 0);
  const of = best ? `trial ${best}` : 'no trial has finished';
  return (
    <div class="tiles">
      <Tile label="Best objective" value={score(leader?.objective)} note={`${objective} on the tuning split · ${of}`} />
      <Tile label="Test PSDS1 / PSDS2" value={`${score(leader?.testPsds1)} / ${score(leader?.testPsds2)}`} note={of} />
      <Tile
        label="Trials"
        value={`${whole(ended)} of ${whole(planned)}`}
        note={present.map(([state, count]) => `${whole(count)} ${state}`).join(' · ')}
      >
        <span class="meter">
          {present.map(([state, count]) => (
            <i key={state} class={state} style={{ width: percent(count / planned) }} />
          ))}
        </span>
      </Tile>
      <Tile
        label="Saved by sharing stages"
        value={`${Math.round(100 * (1 - steps / stepsUnshared)) || 0}%`}
        note={`${counted(steps, 'step')} in place of ${whole(stepsUnshared)}`}
      />
    </div>
  );
}

/** The best few, and those that are training. */
function leaders(trials: TrialRow[]): number[] {
  const running = trials.filter(({ state }) => state === 'running').slice(0, 3);
  const scored = trials.filter(({ state, metrics }) => metrics && state !== 'running');
  scored.sort((a, b) => b.metrics!.objective - a.metrics!.objective);
  const chosen = [...scored.slice(0, LEADERS - running.length), ...running];
  return (chosen.length > 0 ? chosen : trials.slice(0, 1)).map(({ number }) => number);
}

/** A trial keeps its colour for as long as it is compared. */
function useColours(numbers: number[]): Map<number, string> {
  const places = useRef<(number | undefined)[]>([]);
  return useMemo(() => {
    const kept = places.current.map((number) => (numbers.includes(number!) ? number : undefined));
    for (const number of numbers) if (!kept.includes(number)) kept[[...kept, undefined].indexOf(undefined)] = number;
    places.current = kept;
    return new Map(numbers.map((number) => [number, colour(kept.indexOf(number))]));
  }, [numbers.join()]);
}

export function SweepOverview(props: { id: string; sweep: SweepView; revision: number | 'live' }): VNode {
  const { id, sweep, revision } = props;
  const route = useRoute();
  const axes = useMemo(() => axesOf(sweep), [sweep]);
  const ranges = useMemo(() => rangesIn(route, axes), [axes, JSON.stringify(axes.map(({ id }) => route[id]))]);
  const trials = useMemo(() => sweep.trials.filter((trial) => isWithin(trial, axes, ranges)), [ranges]);
  const automatic = useMemo(() => leaders(trials), [trials]);
  const ticked = tickedIn(sweep, route.ticked);
  const numbers = ticked ?? automatic;
  const compared = useColours(numbers);
  function toggle(number: number): void {
    const next = compared.has(number) ? numbers.filter((other) => other !== number) : [...numbers, number];
    setRoute({ ticked: tickedText(sweep, next.slice(-MOST_TICKED)) });
  }
  return (
    <>
      <Tiles sweep={sweep} />
      <CurvesCard key={sweep.table} id={id} compared={compared} revision={revision} height={190} />
      <Leaderboard {...{ sweep, trials, compared, toggle }} reset={ticked && (() => setRoute({ ticked: undefined }))} />
      <div class="pair">
        <Parallel trials={sweep.trials} {...{ axes, ranges, compared }} />
        <StageTree {...{ sweep, compared }} />
      </div>
      <div class="pair findings">
        <ImportanceCard importance={sweep.importance} />
        <Failures sweep={sweep} />
      </div>
    </>
  );
}
