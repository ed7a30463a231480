// One of a device's lanes. It does tasks in turn on an executor, which it replaces after any failure.
import type { Task__Output as Task } from '../proto/generated/sedfleet/v1/Task.js';
import type { Executor } from '../shared/executor/client.js';
import type { StageClips } from '../shared/inference/validation.js';
import { Supervisor } from '../shared/process/subprocess.js';
import type { Blobs } from '../shared/rpc/blobs.js';
import { programName, type StageSpec } from '../shared/training/plan.js';
import { floatsOf, mapVectors } from '../shared/util/vectors.js';
import { TaskCalls, TASKS, type Answer, type TaskLink } from './tasks.js';

/** An executor keeps what it has compiled, so a worker that lives for weeks must start afresh now and then. */
const MODELS_PER_EXECUTOR = 8;
/** An executor that goes on for this long after it was told to stop is stuck. The slowest compilation is quicker. */
const STUCK_MILLISECONDS = 120_000;

export class Lane {
  /** The names of what the executor has compiled. */
  readonly programs = new Set<string>();
  private readonly models = new Set<string | undefined>();
  private readonly supervisor;
  /** Those of a lease of replicas, while it runs. */
  private gpus: string[] = [];
  private clips?: StageClips;
  private last: Promise<unknown> = Promise.resolve();

  /** A CPU's executor is started for a number of threads, which each stage fixes. */
  constructor(
    launch: (threads: number, gpus: string[]) => Executor,
    private threads: number,
  ) {
    this.supervisor = new Supervisor(() => launch(this.threads, this.gpus), {
      onStop: () => [this.programs, this.models].forEach((held) => held.clear()),
    });
  }

  start(): void {
    this.supervisor.start();
  }

  /** Waits for the task before, which may be one from a connection that has since been lost. */
  run(task: Task, blobs: Blobs, link: TaskLink): Promise<Answer> {
    const answer = this.last.then(() =>
      task.gpus?.length ? this.replicate(task, blobs, link) : this.perform(task, blobs, link),
    );
    this.last = answer.catch(() => {});
    return answer;
  }

  /** Gives the device's memory back, once the task before has ended. */
  vacate(): void {
    this.last = this.last.then(() => this.supervisor.stop());
  }

  close(): void {
    this.supervisor.close();
  }

  /** Its executor holds other workers' GPUs, so it lasts no longer than the lease. A hung collective hears no signal. */
  private async replicate(task: Task, blobs: Blobs, link: TaskLink): Promise<Answer> {
    link.abandon.throwIfAborted();
    const stop = (): void => this.supervisor.stop();
    stop();
    this.gpus = task.gpus;
    link.abandon.addEventListener('abort', stop);
    try {
      return await this.perform(task, blobs, link);
    } finally {
      link.abandon.removeEventListener('abort', stop);
      this.gpus = [];
      stop();
    }
  }

  private perform(task: Task, { clips, ...vectors }: Blobs, link: TaskLink): Promise<Answer> {
    const spec: StageSpec = JSON.parse(task.spec);
    const crowded = !this.models.has(spec.program) && this.models.size >= MODELS_PER_EXECUTOR;
    if (crowded || (spec.threads !== this.threads && spec.device === 'cpu')) this.supervisor.stop();
    this.threads = spec.threads;
    this.models.add(spec.program);
    if (clips) this.clips = JSON.parse(new TextDecoder().decode(clips));

    return this.supervisor.use(async (executor) => {
      let stuck: NodeJS.Timeout | undefined;
      const watch = (): void => void (stuck = setTimeout(() => executor.close(), STUCK_MILLISECONDS).unref());
      link.abandon.addEventListener('abort', watch);
      const calls = new TaskCalls(executor, spec, link, (kind) => this.programs.add(programName(kind, spec)));
      try {
        const given = { vectors: mapVectors(vectors, floatsOf), derivations: task.derivations };
        await calls.call([], () =>
          task.derivations?.length ? executor.call('derive', given) : executor.call('hold', given.vectors),
        );
        return await TASKS[task.kind!](calls, task, this.clips!);
      } finally {
        calls.close();
        link.abandon.removeEventListener('abort', watch);
        clearTimeout(stuck);
      }
    });
  }
}
