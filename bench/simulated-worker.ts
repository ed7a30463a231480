// A worker that computes nothing, for loading and testing the coordinator. Its replies have the right sizes, and are
// a function of the job and the steps alone, as a real worker's are.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Fleet } from '../coordinator/fleet/fleet.js';
import type { Result__Output as Result } from '../proto/generated/sedfleet/v1/Result.js';
import type { Task__Output as Task } from '../proto/generated/sedfleet/v1/Task.js';
import { bytesOf, floatsOf } from '../shared/bytes.js';
import { Random } from '../shared/random.js';
import { lossNames, outputFrames } from '../shared/recipe/schema.js';
import type { Job } from '../shared/training/plan.js';
import { changingNames } from '../shared/training/state.js';
import { mapVectors, pick, type Vectors } from '../shared/training/vectors.js';

export interface Simulation {
  name: string;
  slots?: number;
  /** With this many tasks on the device. */
  stepSeconds(running: number): number;
}

function trained(held: Vectors, job: Job, steps: number[]): Vectors {
  return mapVectors(pick(held, changingNames(job)), (vector) => {
    const next = vector.slice();
    for (const step of steps) next[0] = new Random(next[0], job.recipe.learningRate, step).uniform();
    return next;
  });
}

function predicted(weights: Float32Array, { recipe, classCount }: Job, excerpts: number): Vectors {
  const random = new Random(weights[0]);
  const clips = new Float32Array(excerpts * classCount).map(() => random.uniform());
  const perClip = outputFrames(recipe) * classCount;
  const frames = new Float32Array(excerpts * perClip).map(
    (_, at) => clips[Math.floor(at / perClip) * classCount + (at % classCount)],
  );
  return { clips, frames };
}

/** It takes leases and predictions. Returns what makes it leave. */
export function simulateWorker(fleet: Fleet, { name, slots = 1, stepSeconds }: Simulation): () => void {
  const engines = Array.from({ length: slots }, () => ({ held: {} as Vectors, programs: new Set<string>() }));
  let running = 0;

  async function perform(task: Task): Promise<void> {
    const { held, programs } = engines[task.slot];
    const job: Job = JSON.parse(task.job);
    Object.assign(held, mapVectors(task.vectors, floatsOf));
    const planned = task.lease?.steps.map(({ step }) => step) ?? [];
    const steps: Result['steps'] = [];
    running++;
    await sleep(0);
    for (const step of planned) {
      const seconds = stepSeconds(running);
      steps.push({ step, seconds, losses: lossNames(job.recipe).map(() => 1 / step) });
      if (seconds > 0) await sleep(1000 * seconds, undefined, { ref: false });
    }
    running--;
    const vectors = task.prediction
      ? predicted(held[task.prediction.weights], job, task.prediction.excerpts.length)
      : trained(held, job, planned);
    if (task.lease) Object.assign(held, vectors);
    programs.add(task.program);
    fleet.result({
      task: task.id,
      vectors: mapVectors(vectors, bytesOf),
      steps,
      programs: [...programs],
      failure: '',
      passing: false,
      draining: false,
      seconds: 0,
    });
  }

  return fleet.join({ name, device: 'cpu', hardware: 'simulated', threads: 1 }, slots, ({ task }) => {
    if (task) void perform(task as Task);
  });
}
