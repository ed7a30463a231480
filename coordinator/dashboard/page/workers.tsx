import type { VNode } from 'preact';
import type { FleetView, Task, JobRow } from '../api.js';
import { counted, duration, whole } from './format.js';
import { linkTo } from './address.js';
import { useApi } from './hooks.js';
import { Card, Empty, Tile } from './parts.js';

const MOST_WAITING = 50;

function Fleet({ fleet, jobs }: { fleet: NonNullable<FleetView['fleet']>; jobs: JobRow[] }): VNode {
  const { workers, waiting, steps, usefulSeconds, wastedSeconds } = fleet;
  const busy = workers.filter(({ tasks }) => tasks.length > 0).length;
  const gpus = workers.filter(({ device }) => device === 'cuda').length;
  const task = ({ owner, stage, label, reason, seconds }: Task, index: number): VNode => (
    <div class="task" key={index}>
      <span>
        <a href={linkTo({ job: owner })}>{jobs.find(({ id }) => id === owner)?.name ?? owner}</a>
        {` · ${stage.split(' ')[0]} · ${label}`}
      </span>
      {seconds !== undefined && <b>{duration(seconds)}</b>}
      <span class="note">{reason}</span>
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
        <Tile label="Waiting" value={whole(waiting.length)} note="stages with tasks that no worker has" />
        <Tile label="Steps trained" value={whole(steps)} note="since the coordinator started" />
        <Tile
          label="Time on tasks"
          value={duration(usefulSeconds)}
          note={`and ${duration(wastedSeconds)} that were wasted`}
        />
      </div>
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
      {waiting.length > 0 && (
        <Card title="Queue" note={waiting.length > MOST_WAITING ? `the first ${MOST_WAITING}` : undefined}>
          {waiting.slice(0, MOST_WAITING).map(task)}
        </Card>
      )}
    </>
  );
}

export function Workers({ jobs }: { jobs: JobRow[] }): VNode {
  const { value } = useApi<FleetView>('fleet', 'live');
  return (
    <>
      <header class="top">
        <h1>Workers</h1>
      </header>
      {value?.fleet && <Fleet fleet={value.fleet} jobs={jobs} />}
      {value && !value.fleet && <Empty>Nothing is running in this folder, so it has no workers.</Empty>}
    </>
  );
}
