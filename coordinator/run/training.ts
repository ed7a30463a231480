// One stage's loop: steps, epochs, validation and checkpoints.
import { bytesOf } from '../../shared/bytes.js';
import { sha256 } from '../../shared/hash.js';
import { median } from '../../shared/median.js';
import { lossNames } from '../../shared/recipe/schema.js';
import type { Job, StepReport } from '../../shared/training/plan.js';
import { learningRate } from '../../shared/training/schedule.js';
import { changingModelNames, initialState } from '../../shared/training/state.js';
import type { Vectors } from '../../shared/training/vectors.js';
import type { EventBody, Losses } from '../events/types.js';
import type { Origin } from '../fleet/work.js';
import type { Progress } from '../store/records.js';
import { Checkpoints } from './checkpoints.js';
import { stageFolder, type StageContext } from './context.js';
import type { PreparedData } from './data.js';
import { Planner } from './planner.js';
import { ResidentStepper } from './resident.js';
import { ShardedStepper } from './sharded.js';
import type { Stepper } from './stepper.js';
import { Validator, type Candidate } from './validator.js';

/** Within an epoch; each epoch's end has one too. */
const CHECKPOINT_MILLISECONDS = 20_000;
/** A sweep's stages tell of one step in this time, as a pool of GPUs would otherwise fill the store. */
const SHARED_STEP_MILLISECONDS = 1000;
/** These compile, and fill the allocator. */
const WARM_UP_STEPS = 2;

export interface Trained {
  best: Candidate;
  weightsSha256: string;
  secondsPerStep: number;
}

export class Training {
  readonly validator: Validator;
  private readonly job: Job;
  private readonly checkpoints: Checkpoints;
  private readonly stepper: Stepper;
  private readonly progress: Progress;
  private readonly stepSeconds: number[] = [];
  private announced: number;
  private lastTold = -Infinity;
  private lastSaved = performance.now();

  constructor(
    private readonly context: StageContext,
    origin: Origin,
    private readonly data: PreparedData,
    start: Vectors,
  ) {
    const { stage, fleet, device, signal } = context;
    const { job } = origin;
    const { recipe } = job;
    this.job = job;
    this.validator = new Validator(origin, data, fleet, signal);
    this.checkpoints = new Checkpoints(stageFolder(context, stage));
    this.progress = structuredClone(stage.progress) ?? {
      step: 0,
      secondsPerStep: 0,
      lossSums: lossNames(recipe).map(() => 0),
    };
    this.announced = this.progress.step;
    const onSteps = (steps: StepReport[]): void => this.announce(steps);
    const stepping = { origin, planner: new Planner(recipe, data, job.priorSteps), fleet, device, signal, onSteps };
    this.stepper = new (recipe.shards === 1 ? ResidentStepper : ShardedStepper)(stepping, initialState(job, start));
  }

  async trainTo(steps: number): Promise<Trained> {
    const { progress, stepper, job } = this;
    try {
      while (progress.step < steps) {
        const epochEnd = (Math.floor(progress.step / job.stepsPerEpoch) + 1) * job.stepsPerEpoch;
        this.account(await this.advance(Math.min(epochEnd, steps)));
        if (progress.step === epochEnd) await this.endEpoch();
        else if (progress.step === steps || performance.now() - this.lastSaved > CHECKPOINT_MILLISECONDS) {
          await this.save(await stepper.state());
        }
      }
      const last = await stepper.state();
      return {
        best: await this.choose({ step: steps, weights: last }),
        weightsSha256: sha256(...changingModelNames(job).map((name) => bytesOf(last[name]))),
        secondsPerStep: progress.secondsPerStep,
      };
    } finally {
      stepper.close();
    }
  }

  /** A run that is told to stop keeps the steps that it has. */
  private async advance(limit: number): Promise<StepReport[]> {
    const { stage, signal } = this.context;
    try {
      return await this.stepper.advance(this.progress.step, limit);
    } catch (error) {
      if (error === signal.reason && this.progress.step > (stage.progress?.step ?? 0)) {
        await this.save(await this.stepper.state());
      }
      throw error;
    }
  }

  private named(values: number[]): Losses {
    return Object.fromEntries(lossNames(this.job.recipe).map((name, index) => [name, values[index]]));
  }

  /** Tells of each step once and in order, however often it is reported. */
  private announce(reports: StepReport[]): void {
    const events: EventBody[] = [];
    for (const { step, losses, ...times } of reports) {
      if (step !== this.announced + events.length + 1) continue;
      events.push({
        type: 'step',
        step,
        losses: this.named(losses),
        learningRate: learningRate(this.job, step),
        ...times,
      });
    }
    this.announced += events.length;
    if (events.length === 0) return;
    if (!this.context.record.shared) return this.context.tell(...events);
    if (performance.now() - this.lastTold < SHARED_STEP_MILLISECONDS) return;
    this.lastTold = performance.now();
    this.context.tell(events.at(-1)!);
  }

  private account(reports: StepReport[]): void {
    this.announce(reports);
    for (const { step, losses, seconds } of reports) {
      this.progress.step = step;
      this.progress.lossSums = this.progress.lossSums.map((sum, index) => sum + losses[index]);
      this.stepSeconds.push(seconds);
    }
  }

  private async endEpoch(): Promise<void> {
    const { progress, job } = this;
    const { step } = progress;
    const state = await this.stepper.state();
    const values = await this.validator.objective({ step, weights: state }, 'student');
    const losses = this.named(progress.lossSums.map((sum) => sum / job.stepsPerEpoch));
    progress.lossSums.fill(0);
    if (values.objective > (progress.best?.objective ?? -1)) progress.best = { step, objective: values.objective };
    await this.save(
      state,
      { type: 'metric', step, split: 'tuning', weights: 'student', values },
      { type: 'epoch', epoch: step / job.stepsPerEpoch, step, losses },
    );
  }

  private async save(vectors: Vectors, ...events: EventBody[]): Promise<void> {
    const { recipe, pretrained } = this.job;
    this.progress.secondsPerStep = median(this.stepSeconds.slice(WARM_UP_STEPS)) ?? this.stepSeconds.at(-1)!;
    const progress = structuredClone(this.progress);
    const { step } = progress;
    const checkpoint = { recipe, pretrained, classes: this.data.classes, use: 'student' as const, vectors };
    await this.context.patiently(() => this.checkpoints.write(step, checkpoint));
    await this.context.commit({ progress }, ...events, {
      type: 'checkpoint',
      step,
      best: progress.best?.step === step,
    });
    await this.context.store.durable();
    await this.checkpoints.prune(progress);
    await this.context.onCheckpoint?.(step);
    this.lastSaved = performance.now();
  }

  /** Weights from within an epoch compete, but are not remembered: a longer run would never have scored them. */
  private async choose(last: Candidate): Promise<Candidate> {
    const { best } = this.progress;
    if (!best || best.step === last.step) return last;
    const unscored = last.step % this.job.stepsPerEpoch !== 0;
    if (unscored && (await this.validator.objective(last, 'student')).objective > best.objective) return last;
    return { step: best.step, weights: this.checkpoints.read(best.step).vectors };
  }
}
