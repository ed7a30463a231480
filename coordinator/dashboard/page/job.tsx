// A run or a sweep, with its tabs.
import type { VNode } from 'preact';
import type { SubjectView, JobRow } from '../api.js';
import type { SweepView, TrialRow } from '../sweep-api.js';
import { Clips } from './clips.js';
import { param } from './format.js';
import { linkTo, type Route } from './address.js';
import { useApi } from './hooks.js';
import { Badge, Empty, Problem } from './parts.js';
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

export function Job({ job, route }: { job: JobRow; route: Route }): VNode {
  const isSweep = job.kind === 'sweep';
  const revision = job.state === 'running' ? 'live' : job.revision;
  const tab = TABS.find((name) => name === route.tab) ?? TABS[0];
  const { value: sweep, error: sweepError } = useApi<SweepView>(isSweep ? `jobs/${job.id}` : undefined, revision);
  const trial = sweep && (sweep.trials[Number(route.trial) - 1] ?? sweep.trials[(sweep.best ?? 1) - 1]);
  const path = isSweep ? tab !== 'Overview' && trial && `jobs/${job.id}/${trial.number}` : `jobs/${job.id}/0`;
  const { value: subject, stale, error } = useApi<SubjectView>(path || undefined, revision);
  const scores = subject?.scores;

  function body(): VNode | undefined {
    if (tab === 'Overview') {
      if (isSweep) return sweep && <SweepOverview id={job.id} sweep={sweep} revision={revision} />;
      return subject && <RunOverview id={job.id} run={subject} revision={revision} />;
    }
    if (!scores) return stale || !path ? undefined : <Empty>There is no model until a stage has finished.</Empty>;
    const Tab = tab === 'Scores' ? ScoresTab : Clips;
    return <Tab path={path as string} scores={scores} stale={stale} />;
  }

  return (
    <>
      <header class="top">
        <h1>{job.name}</h1>
        <Badge state={job.state} />
        <nav class="tabs">
          {TABS.map((name) => (
            <a key={name} href={linkTo({ ...route, job: job.id, tab: name })} aria-current={name === tab}>
              {name}
            </a>
          ))}
        </nav>
      </header>
      <Problem>{job.error ?? sweepError ?? error}</Problem>
      {tab !== 'Overview' && trial && <TrialPicker trial={trial} sweep={sweep} route={route} />}
      {tab !== 'Overview' && <Problem>{trial?.error}</Problem>}
      {body()}
    </>
  );
}
