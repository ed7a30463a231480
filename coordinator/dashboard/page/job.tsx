// A run or a sweep, with its tabs.
import type { ComponentChildren, VNode } from 'preact';
import { useLayoutEffect, useState } from 'preact/hooks';
import type { SubjectView, JobRow, Task } from '../api.js';
import type { SweepView } from '../sweep-api.js';
import { Clips } from './clips.js';
import { linkTo, linkWith, setRoute, type Route } from './address.js';
import { counted } from './format.js';
import { useApi, useConnection } from './hooks.js';
import { Badge, Empty, Notice, Problem } from './parts.js';
import { RunOverview } from './run.js';
import { ScoresTab } from './scores.js';
import { SweepOverview } from './sweep.js';
import { TrialPicker } from './trial-picker.js';

const TABS = ['Overview', 'Scores', 'Clips'];

function Waiting({ id }: { id: string }): VNode | null {
  const { value = [] } = useApi<Task[]>(`jobs/${id}/waiting`, 'live');
  if (value.length === 0) return null;
  return (
    <Notice kind="queued" title="Waiting for a worker,">
      as {[...new Set(value.map(({ reason }) => reason))].join(', and ')}.{' '}
      <a href={linkTo({ job: 'workers' })}>See the workers</a>
    </Notice>
  );
}

/** For a tab that is all computed on demand, and so has nothing to show if it is opened after the command's end. */
function WhileServed({ children }: { children: ComponentChildren }): VNode {
  const { state } = useConnection();
  const [isTooLate] = useState(state === 'ended');
  return isTooLate ? <Empty>This needs the dashboard to be opened again.</Empty> : <>{children}</>;
}

export function Job({ job, route }: { job: JobRow; route: Route }): VNode {
  const { state } = useConnection();
  const [isSweep, isRunning] = [job.kind === 'sweep', job.state === 'running'];
  const revision = isRunning ? 'live' : job.revision;
  const tab = route.tab || TABS[0];
  const isOfTrial = isSweep && TABS.indexOf(tab) > 0;
  const { value: sweep, error: sweepError } = useApi<SweepView>(isSweep ? `jobs/${job.id}` : undefined, revision);
  const wanted = route.trial || String(sweep?.best ?? 1);
  const trial = sweep?.trials.find(({ number }) => String(number) === wanted);
  // As a command ends, the trial is read whatever the tab, so that its scores can still be opened.
  const trialPath = trial && (isOfTrial || state === 'ending') ? `jobs/${job.id}/${trial.number}` : undefined;
  const path = isSweep ? trialPath : `jobs/${job.id}/0`;
  const { value: subject, stale, error } = useApi<SubjectView>(path, revision);
  useLayoutEffect(() => {
    // A better trial must not take the place of the one that is being looked at.
    if (isOfTrial && trial && !route.trial) setRoute({ trial: wanted });
  });

  function body(): ComponentChildren {
    if (!TABS.includes(tab)) return <Empty>There is no tab “{tab}”. Choose one above.</Empty>;
    if (!isSweep && route.trial) {
      return (
        <Empty>
          This is a run, so it has no trial “{route.trial}”. <a href={linkWith({ trial: undefined })}>Open the run</a>
        </Empty>
      );
    }
    if (tab === 'Overview') {
      if (isSweep) return sweep && <SweepOverview id={job.id} sweep={sweep} revision={revision} />;
      return subject && <RunOverview id={job.id} run={subject} revision={revision} />;
    }
    if (sweep && !trial) {
      const has = `${counted(sweep.trials.length, 'trial')}${isRunning ? ' so far' : ''}`;
      return <Empty>{`This sweep has ${has}${route.trial ? `, and no trial “${route.trial}”` : ''}.`}</Empty>;
    }
    const scores = subject?.scores;
    if (!scores || !path) return subject && !stale && <Empty>There is no model until a stage has finished.</Empty>;
    const props = { path, scores, stale };
    return (
      <div class={`view ${stale ? 'stale' : ''}`} aria-busy={stale}>
        {tab === 'Scores' ? (
          <ScoresTab {...props} />
        ) : (
          <WhileServed>
            <Clips {...props} />
          </WhileServed>
        )}
      </div>
    );
  }

  return (
    <>
      <header class="top">
        <h1>{job.name}</h1>
        <Badge state={job.state} />
        <nav class="tabs">
          {TABS.map((name) => (
            <a key={name} href={linkWith({ tab: name })} aria-current={name === tab}>
              {name}
            </a>
          ))}
        </nav>
      </header>
      <Problem>{job.error}</Problem>
      <Problem>{sweepError ?? error}</Problem>
      {isRunning && <Waiting id={job.id} />}
      {isOfTrial && sweep && <TrialPicker trial={trial} sweep={sweep} />}
      {isOfTrial && <Problem>{trial?.error}</Problem>}
      {body()}
    </>
  );
}
