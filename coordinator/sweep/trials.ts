// A sweep's trials: proposes them, works out the stages that each waits for, and settles them as those end.
import type { Params } from '../search/space.js';
import { isOpen, type Trial } from '../store/records.js';
import { cutAtRung, survives } from './asha.js';
import type { Library } from './library.js';
import type { Naming, Node } from './nodes.js';
import { nextPoint } from './propose.js';
import { overRepeats } from './repeats.js';
import { BadPoint, OBJECTIVES, trialCount, type SweepSpec } from './spec.js';
import type { TrialStages } from './trial-stages.js';

/** Trials whose stages are worked out at one time: more than any pool trains at once. */
const WINDOW = 4096;

export const newTrial = (number: number, params: Params, origin?: number): Trial => ({
  number,
  extends: origin,
  params,
  state: 'queued',
  rungs: [],
  passed: 0,
  stages: [],
  metrics: null,
});

/** The last stage of each repeat, which ends at a rung or at the trial's end. */
interface Goal {
  nodes: Node[];
  atRung: boolean;
}

export class Trials {
  /** Those that have changed since the store last saw them. */
  readonly changed = new Set<Trial>();
  /** Why stages failed, by their ids. */
  readonly failures = new Map<string, string>();
  private readonly searched: Trial[];
  private readonly goals = new Map<Trial, Goal | undefined>();
  private admitted = 0;

  constructor(
    readonly all: Trial[],
    private readonly stages: TrialStages,
    private readonly naming: Naming,
    private readonly library: Library,
  ) {
    this.searched = all.filter((trial) => !trial.extends);
  }

  private get spec(): SweepSpec {
    return this.stages.settings.spec;
  }

  get done(): boolean {
    return this.searched.length >= trialCount(this.spec) && this.goals.size === 0 && this.admitted === this.all.length;
  }

  /** In the trials' order. */
  *wanted(): Generator<Node> {
    for (const goal of this.goals.values()) yield* goal?.nodes ?? [];
  }

  add(params: Params, origin?: number): void {
    const trial = newTrial(this.all.length + 1, params, origin);
    this.all.push(trial);
    if (!origin) this.searched.push(trial);
    this.changed.add(trial);
  }

  end(trial: Trial, state: Trial['state'], error?: string): void {
    this.changed.add(Object.assign(trial, { state, error }));
    this.goals.delete(trial);
  }

  markRunning(id: string): void {
    for (const [trial, goal] of this.goals) {
      if (trial.state !== 'queued' || !goal?.nodes.some((node) => node.id === id)) continue;
      this.changed.add(Object.assign(trial, { state: 'running' }));
    }
  }

  /** Does what can be done until `deadline`, and says whether there is more. */
  async advance(deadline: number): Promise<boolean> {
    this.settle();
    const count = trialCount(this.spec);
    for (let point; this.searched.length < count && (point = nextPoint(this.spec, this.searched));) this.add(point);
    for (; this.admitted < this.all.length && this.goals.size * this.spec.repeats < WINDOW; this.admitted++) {
      if (isOpen(this.all[this.admitted])) this.goals.set(this.all[this.admitted], undefined);
    }
    const aimless = [...this.goals].filter(([, goal]) => !goal);
    for (const [trial] of aimless) {
      await this.aim(trial);
      if (performance.now() > deadline) break;
    }
    return aimless.length > 0;
  }

  private async aim(trial: Trial): Promise<void> {
    const { spec, stages, naming } = this;
    try {
      const [whole] = stages.check([trial.params]);
      const repeats = Array.from({ length: spec.repeats }, (_, repeat) =>
        repeat ? stages.of(trial.params, repeat) : whole,
      );
      const cut = repeats.map((one) => (trial.extends ? undefined : cutAtRung(spec, one, trial.passed)));
      const chains: Node[][] = [];
      for (const [repeat, one] of repeats.entries()) chains.push(await naming.nodesOf(cut[repeat] ?? one));
      if (!isOpen(trial)) return;
      for (const node of chains.flat()) this.library.entry(node);
      this.goals.set(trial, { nodes: chains.map((chain) => chain.at(-1)!), atRung: Boolean(cut[0]) });
      this.changed.add(Object.assign(trial, { stages: chains.map((chain) => chain.map(({ id }) => id)) }));
    } catch (error) {
      // Values that are each good can still be bad together.
      if (!(error instanceof BadPoint)) throw error;
      this.end(trial, 'failed', error.message);
    }
  }

  private settle(): void {
    /** The fewest rungs that any earlier trial that still trains has reached. */
    let slowest = Infinity;
    for (const [trial, goal] of this.goals) {
      if (goal) this.review(trial, goal, slowest);
      if (isOpen(trial) && !trial.extends) slowest = Math.min(slowest, trial.rungs.length);
    }
  }

  private review(trial: Trial, { nodes, atRung }: Goal, slowest: number): void {
    const { spec, library, failures } = this;
    if (!nodes.every((node) => library.has(node, false))) {
      const failed = failures.size > 0 && trial.stages.flat().find((id) => failures.has(id));
      if (failed) this.end(trial, 'failed', failures.get(failed));
      return;
    }
    if (!atRung || trial.rungs.length === trial.passed) {
      const scores = nodes.map((node) => library.entry(node).metrics!);
      Object.assign(trial, overRepeats(scores.map((one) => ({ objective: OBJECTIVES[spec.objective](one), ...one }))));
      if (!atRung) return this.end(trial, 'finished');
      trial.rungs.push(trial.metrics!.objective);
      this.changed.add(trial);
    }
    if (slowest < trial.rungs.length) return;
    if (!survives(trial, this.all.slice(0, trial.number - 1), spec.stopping!.factor)) return this.end(trial, 'pruned');
    trial.passed++;
    this.changed.add(trial);
    this.goals.set(trial, undefined);
  }
}
