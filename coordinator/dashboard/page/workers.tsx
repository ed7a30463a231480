import type { ComponentChildren, VNode } from 'preact';
import type { FleetView, Task, JobRow } from '../api.js';
import { counted, duration, whole } from './format.js';
import { linkTo, useRoute } from './address.js';
import { BusyCard, SPANS } from './busy.js';
import { useApi, useConnection } from './hooks.js';
import { Card, Empty, Problem, Tile } from './parts.js';

const MOST_WAITING = 50;

const taskName = ({ stage, label, underWay }: Task): string =>
  underWay !== undefined ? label : `${stage.split(' ')[0]} · ${label}`;

interface FleetProps {
  fleet: NonNullable<FleetView['fleet']>;
  jobs: JobRow[];
  history: ComponentChildren;
}

function Fleet({ fleet, jobs, history }: FleetProps): VNode {
  const { workers, waiting, steps, usefulSeconds, wastedSeconds } = fleet;
  const busy = workers.filter(({ tasks }) => tasks.length > 0).length;
  const gpus = workers.filter(({ device }) => device === 'cuda').length;
  const names = new Map(jobs.map(({ id, name }) => [id, name]));
  const task = (one: Task, index: number): VNode => (
    <div class="task" key={index}>
      <span>
        <a href={linkTo({ job: one.owner })}>{names.get(one.owner) ?? one.owner}</a>
        {` · ${taskName(one)}`}
      </span>
      {one.seconds !== undefined && <b>{duration(one.seconds)}</b>}
      <span class="note">{one.reason}</span>
    </div>
  );
  return (
    <>
      <div class="tiles">
        <Tile
          label="Busy"
          value={`${busy} of ${workers.length}`}
          note={`${counted(gpus, 'GPU')} · ${counted(workers.length - gpus, 'CPU')}`}
        />
        <Tile
          label="Waiting"
          value={counted(new Set(waiting.map(({ owner }) => owner)).size, 'job')}
          note="with work that no worker has"
        />
        <Tile label="Steps trained" value={whole(steps)} note="since the coordinator started" />
        <Tile
          label="Time on tasks"
          value={duration(usefulSeconds)}
          note={`and ${duration(wastedSeconds)} that were wasted`}
        />
      </div>
      {history}
      {waiting.length > 0 && (
        <Card title="Queue" note={waiting.length > MOST_WAITING ? `the first ${MOST_WAITING}` : undefined}>
          <div class="scroll">{waiting.slice(0, MOST_WAITING).map(task)}</div>
        </Card>
      )}
      {workers.length === 0 && <Empty>No worker has joined.</Empty>}
      <div class="workers">
        {workers.map(({ name, hardware, threads, draining, tasks }, index) => {
          const [state, word] = draining
            ? ['paused', 'leaving']
            : tasks.length > 0
              ? ['running', 'busy']
              : ['queued', 'idle'];
          return (
            <Card
              key={index}
              title={name}
              note={`${hardware} · ${counted(threads, 'thread')}`}
              tools={<span class={`badge ${state}`}>{word}</span>}
            >
              {tasks.map(task)}
            </Card>
          );
        })}
      </div>
    </>
  );
}

export function Workers({ jobs }: { jobs: JobRow[] }): VNode {
  const route = useRoute();
  const { state, silentSince } = useConnection();
  const [span, seconds] = [...SPANS].find(([name]) => name === route.span) ?? [...SPANS][0];
  const { value, error } = useApi<FleetView>(`fleet?seconds=${seconds}`, 'live');
  const fleet = value?.fleet;
  const history = fleet?.busy && <BusyCard times={fleet.busy} span={span} />;
  return (
    <>
      <header class="top">
        <h1>Workers</h1>
      </header>
      <Problem>{!silentSince && error}</Problem>
      {state === 'ended' ? (
        <>
          {history}
          <Empty>The workers ended with the command.</Empty>
        </>
      ) : (
        fleet && <Fleet {...{ fleet, jobs, history }} />
      )}
      {value && !fleet && <Empty>Nothing is running in this folder, so it has no workers.</Empty>}
    </>
  );
}
