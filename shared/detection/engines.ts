// Gathers windows into batches, whichever files they are from, and shares those among engine processes.
import { once, EventEmitter } from 'node:events';
import { availableParallelism } from 'node:os';
import { setImmediate } from 'node:timers/promises';
import { predictionBatch, type Device } from '../engine/devices.js';
import { launchEngine } from '../engine/launch.js';
import { ExplainedError } from '../errors.js';
import type { Subprocess } from '../process/subprocess.js';
import type { Excerpt } from '../training/plan.js';
import type { DetectionService, Member } from './engine-process.js';
import { windowOf, type WindowScores } from './window-scores.js';

/** One decoder keeps about this many busy. */
const MOST_CPU_ENGINES = 8;
/** Another engine starts when each has this many batches waiting, as it takes that long to compile. */
const BACKLOG_BATCHES = 6;

export interface ScoredWindow extends WindowScores {
  /** [time, mels], if they were asked for. */
  magnitudes: Float32Array;
}

interface Task {
  member: Member;
  window: Float32Array | Excerpt;
  withMagnitudes: boolean;
  resolve(scores: ScoredWindow): void;
  reject(error: unknown): void;
}

interface Engine {
  process: Subprocess<DetectionService>;
  loaded: Member[];
  busy: boolean;
}

export class Engines {
  private readonly engines: Engine[] = [];
  private readonly waiting: Task[] = [];
  private readonly signals = new EventEmitter();
  private readonly batch: number;
  private readonly most: number;
  private closed = false;

  /** `prepareEngine` must have run. */
  constructor(readonly device: Device) {
    this.batch = predictionBatch(device.kind);
    this.most = device.kind === 'cuda' ? 1 : Math.min(availableParallelism(), MOST_CPU_ENGINES);
    this.start();
  }

  score(member: Member, window: Task['window'], withMagnitudes = false): Promise<ScoredWindow> {
    // Not at once, so that what is handed in together goes out together.
    if (this.waiting.length === 0) void setImmediate().then(() => this.dispatch());
    return new Promise((resolve, reject) => this.waiting.push({ member, window, withMagnitudes, resolve, reject }));
  }

  /** A decoder waits here after each window. That bounds memory, and lets the engines' replies in. */
  async room(): Promise<void> {
    if (this.waiting.length % this.batch === 0) await setImmediate().then(() => this.dispatch());
    while (this.waiting.length >= this.most * BACKLOG_BATCHES * this.batch) await once(this.signals, 'taken');
  }

  close(): void {
    this.closed = true;
    for (const { process } of this.engines) process.close();
    this.dispatch();
  }

  /** One thread each: a batch does not split evenly over several, and scores are then the same on any number of cores. */
  private start(): void {
    const process = launchEngine<DetectionService>(new URL('engine-process.js', import.meta.url), this.device, 1);
    this.engines.push({ process, loaded: [], busy: false });
  }

  private dispatch(): void {
    const { engines, waiting, batch } = this;
    if (this.closed) for (const task of waiting.splice(0)) task.reject(new ExplainedError('the model has been closed'));
    while (engines.length < this.most && waiting.length >= engines.length * BACKLOG_BATCHES * batch) this.start();
    for (const engine of engines) {
      if (engine.busy || waiting.length === 0) continue;
      const next = waiting.slice(0, BACKLOG_BATCHES * batch);
      const tasks = next.filter(({ member }) => member === next[0].member).slice(0, batch);
      for (const task of tasks) waiting.splice(waiting.indexOf(task), 1);
      void this.run(engine, tasks);
    }
    this.signals.emit('taken');
  }

  private async run(engine: Engine, tasks: Task[]): Promise<void> {
    const [{ member }] = tasks;
    engine.busy = true;
    try {
      if (!engine.loaded.includes(member)) {
        await engine.process.call('load', { ...member, member: engine.loaded.length, device: this.device.kind });
        engine.loaded.push(member);
      }
      const scores = await engine.process.call('score', {
        member: engine.loaded.indexOf(member),
        windows: { ...tasks.map(({ window }) => window) },
        withMagnitudes: tasks.some((task) => task.withMagnitudes),
      });
      const size = scores.magnitudes.length / tasks.length;
      tasks.forEach(({ resolve }, index) => {
        const magnitudes = scores.magnitudes.subarray(index * size, (index + 1) * size);
        resolve({ ...windowOf(scores, index, tasks.length), magnitudes });
      });
    } catch (error) {
      for (const { reject } of tasks) reject(error);
    }
    engine.busy = false;
    this.dispatch();
  }
}
