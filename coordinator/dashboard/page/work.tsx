// A run or a sweep, with its tabs.
import type { VNode } from 'preact';
import type { SubjectView, SweepView, TrialRow, WorkSummary } from '../api.js';
import { Clips } from './clips.js';
import { param } from './format.js';
import { useApi } from './hooks.js';
import { Badge, Empty, Problem } from './parts.js';
import { linkTo, type Route } from './route.js';
import { RunOverview } from './run.js';
import { ScoresTab } from './scores.js';
import { SweepOverview } from './sweep.js';

const TABS = ['Overview', 'Scores', 'Clips'];

function TrialPicker({ trial, sweep, route }: { trial: TrialRow; sweep: SweepView; route: Route }): VNode {
  return (
    <div class="picker">
      <label>
        Trial
        <input
          type="number"
          min={1}
          max={sweep.trials.length}
          key={trial.number}
          defaultValue={trial.number}
          onChange={({ currentTarget: input }) => {
            if (input.reportValidity()) location.hash = linkTo({ ...route, trial: input.value });
          }}
        />
      </label>
      <Badge state={trial.state} />
      {trial.number === sweep.best && <span class="badge best">best</span>}
      {Object.entries(trial.params).map(([name, value]) => (
        <span class="chip" key={name}>
          {name} <b>{param(value)}</b>
        </span>
      ))}
    </div>
  );
}

export function Work({ work, route }: { work: WorkSummary; route: Route }): VNode {
  const isSweep = work.kind === 'sweep';
  const revision = work.state === 'running' ? 'live' : work.revision;
  const tab = TABS.find((name) => name === route.tab) ?? TABS[0];
  const { value: sweep, error: sweepError } = useApi<SweepView>(isSweep ? `work/${work.id}` : undefined, revision);
  const trial = sweep && (sweep.trials[Number(route.trial) - 1] ?? sweep.trials[(sweep.best ?? 1) - 1]);
  const path = isSweep ? tab !== 'Overview' && trial && `work/${work.id}/${trial.number}` : `work/${work.id}/0`;
  const { value: subject, stale, error } = useApi<SubjectView>(path || undefined, revision);
  const scores = subject?.scores;

  function body(): VNode | undefined {
    if (tab === 'Overview') {
      if (isSweep) return sweep && <SweepOverview id={work.id} sweep={sweep} revision={revision} />;
      return subject && <RunOverview id={work.id} run={subject} revision={revision} />;
    }
    if (!scores) return stale || !path ? undefined : <Empty>There is no model until a stage has finished.</Empty>;
    if (tab === 'Scores') return <ScoresTab scores={scores} />;
    return <Clips path={path as string} model={`${scores.stage} ${scores.bestStep}`} />;
  }

  return (
    <>
      <header class="top">
        <h1>{work.name}</h1>
        <Badge state={work.state} />
        <nav class="tabs">
          {TABS.map((name) => (
            <a key={name} href={linkTo({ ...route, work: work.id, tab: name })} aria-current={name === tab}>
              {name}
            </a>
          ))}
        </nav>
      </header>
      <Problem>{work.error ?? sweepError ?? error}</Problem>
      {tab !== 'Overview' && trial && <TrialPicker trial={trial} sweep={sweep} route={route} />}
      {tab !== 'Overview' && <Problem>{trial?.error}</Problem>}
      {body()}
    </>
  );
}
