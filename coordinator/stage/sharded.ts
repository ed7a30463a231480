// A stage of several shards: workers compute each step's gradients, and the coordinator adds them and updates.
import { startExecutor, type Executor } from '../../shared/executor/client.js';
import { TrainingLoop, type Snapshot, type Trainer } from '../../shared/executor/training-loop.js';
import { Validation, type StageClips } from '../../shared/inference/validation.js';
import type { Scores } from '../../shared/models/prediction.js';
import { discard } from '../../shared/process/memory.js';
import { outputFrames } from '../../shared/recipe/schema.js';
import { derivationsOf } from '../../shared/training/averages.js';
import type { Excerpt, StepPlan, StepReport } from '../../shared/training/plan.js';
import { Planner } from '../../shared/training/planner.js';
import { changingNames, contributionSizes, modelNames, weightsNames } from '../../shared/training/state.js';
import { ExplainedError, NotFinite } from '../../shared/util/errors.js';
import { allFinite, joinFloats, pick, type Vectors } from '../../shared/util/vectors.js';
import { checkedVectors, FIRST_TASK_SECONDS, request, type Assignment } from '../fleet/task.js';
import type { Recorder } from './recorder.js';
import type { StageTraining } from './training.js';

const STATE_SECONDS = 20;
/** Validation is spread over the workers, in tasks of this many excerpts. */
const PREDICTION_EXCERPTS = 48;
/** For one such task. A slower model only risks a second attempt on a worker that is idle. */
const PREDICTION_SECONDS = 1;

/** The coordinator's own executor is gone, and Adam's state with it. The last checkpoint has that state. */
export class UpdateFailed extends ExplainedError {}

function updateFailed(error: Error): never {
  throw new UpdateFailed(`the coordinator's update failed: ${error.message}`);
}

interface ShardTime {
  worker: object;
  seconds: number;
}

/** The most that one worker computed for. */
function busiest(times: ShardTime[]): number {
  const sums = new Map<object, number>();
  for (const { worker, seconds } of times) sums.set(worker, (sums.get(worker) ?? 0) + seconds);
  return Math.max(...sums.values());
}

type Setting = Pick<StageTraining, 'ref' | 'fleet' | 'device' | 'signal'>;

class ShardedTrainer implements Trainer {
  readonly queues = false;
  readonly predictsSlowly = false;
  private readonly executor: Executor;
  private readonly loaded: Promise<void>;
  private weights: Vectors;
  private derivable: Assignment['derivable'];
  private step = 0;
  private stepSeconds = FIRST_TASK_SECONDS;

  constructor(
    private readonly setting: Setting,
    private readonly planner: Planner,
    private readonly heldOut: Excerpt[],
    state: Vectors,
  ) {
    this.executor = startExecutor(setting.device, setting.ref.spec.threads);
    this.weights = pick(state, modelNames(setting.ref.spec));
    this.loaded = this.executor.call('hold', state).catch(updateFailed);
    this.loaded.catch(() => {});
  }

  /** One step, or none if the stage is told to stop, so that it keeps the steps that it has. */
  async train(step: number): Promise<StepReport[]> {
    const { ref, signal } = this.setting;
    const started = performance.now();
    const plans = this.planner.shards(step);
    const contributions = plans.map((_, shard) => `shard${shard}`);
    let times: ShardTime[];
    try {
      const collected = Promise.all(plans.map((plan, shard) => this.collect(plan, contributions[shard])));
      [times] = await Promise.all([collected, this.loaded]);
    } catch (error) {
      if (error === signal.reason) return [];
      throw error;
    }
    const argument = { spec: ref.spec, step, contributions };
    const { losses, weights } = await this.executor.call('update', argument).catch(updateFailed);
    if (!losses.result.every(Number.isFinite) || !Object.values(weights).every(allFinite)) throw new NotFinite(step);
    const from = this.weights;
    [this.step, this.weights] = [step, { ...from, ...weights }];
    this.derivable = { from, derivations: derivationsOf(ref.spec, step, from, this.weights) };
    const seconds = (this.stepSeconds = (performance.now() - started) / 1000);
    return [{ step, losses: losses.result, seconds, coordinationSeconds: seconds - busiest(times) - losses.seconds }];
  }

  async predict(): Promise<Scores> {
    const tasks = Array.from({ length: Math.ceil(this.heldOut.length / PREDICTION_EXCERPTS) }, (_, index) =>
      this.predictSome(this.heldOut.slice(index * PREDICTION_EXCERPTS, (index + 1) * PREDICTION_EXCERPTS)),
    );
    const parts = await Promise.all(tasks);
    return {
      frames: joinFloats(parts.map(({ frames }) => frames)),
      clips: joinFloats(parts.map(({ clips }) => clips)),
    };
  }

  snapshot(): Snapshot {
    const models = pick(this.weights, weightsNames(this.setting.ref.spec));
    return { read: async () => models, release() {} };
  }

  async readState(): ReturnType<Trainer['readState']> {
    const names = changingNames(this.setting.ref.spec).filter((name) => !(name in this.weights));
    return {
      vectors: { ...(await this.executor.call('read', names).catch(updateFailed)), ...this.weights },
      seconds: 0,
    };
  }

  close(): void {
    this.executor.close();
  }

  /** Passes a shard's result to the executor as soon as it is in, while other shards are still running. */
  private async collect(shard: StepPlan, name: string): Promise<ShardTime> {
    const { ref, fleet, signal } = this.setting;
    const lengths = { contribution: Object.values(contributionSizes(ref.spec)).reduce((sum, size) => sum + size) };
    const task = request(
      {
        label: `step ${shard.step}`,
        kind: 'shard',
        ref,
        expectedSeconds: this.stepSeconds,
        message: { shard },
        inputs: this.weights,
        derivable: this.derivable,
      },
      ({ seconds }, blobs, worker) => ({ seconds, worker, vectors: checkedVectors(blobs, lengths, shard.step) }),
    );
    const { vectors, ...time } = await fleet.run(task, signal);
    const held = this.executor.call('hold', { [name]: vectors.contribution });
    discard(vectors.contribution);
    await held.catch(updateFailed);
    return time;
  }

  private predictSome(excerpts: Excerpt[]): Promise<Vectors> {
    const { ref, fleet, signal } = this.setting;
    const clips = excerpts.length * ref.spec.classCount;
    const task = request(
      {
        label: `scoring step ${this.step}`,
        kind: 'prediction',
        ref,
        expectedSeconds: PREDICTION_SECONDS,
        message: { prediction: { weights: 'student', excerpts } },
        inputs: pick(this.weights, ['student']),
      },
      (_, blobs) => checkedVectors(blobs, { frames: clips * outputFrames(ref.spec.recipe), clips }, this.step),
    );
    return fleet.run(task, signal);
  }
}

export async function trainSharded(
  setting: Setting,
  clips: StageClips,
  recorder: Recorder,
  lastStep: number,
  recall: AbortSignal,
): Promise<void> {
  const { spec } = setting.ref;
  const validation = new Validation(spec.recipe, clips.heldOut);
  const planner = new Planner(spec.recipe, clips.training, spec.priorSteps);
  const trainer = new ShardedTrainer(setting, planner, validation.excerpts, recorder.vectors);
  const loop = new TrainingLoop(
    {
      spec,
      trainer,
      figuresOf: (scores) => validation.figures(scores),
      send(update) {
        recorder.add(update);
        return recorder.recorded;
      },
      stateSeconds: () => STATE_SECONDS,
    },
    recorder.position,
  );
  await loop.run(lastStep, AbortSignal.any([setting.signal, recall])).finally(() => trainer.close());
  setting.signal.throwIfAborted();
}
