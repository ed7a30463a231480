// Every stage that any sweep has asked for: whether it is trained, who trains it, and what it takes of the disk.
import { EventEmitter } from 'node:events';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { isDiskFull } from '../../shared/storage/room.js';
import { Checkpoints } from '../run/checkpoints.js';
import { MODEL_FILE } from '../run/context.js';
import { isOpen, SHARED_STAGES, type SharedStage } from '../store/records.js';
import type { Store } from '../store/store.js';
import { evictions } from './budget.js';
import type { Node } from './nodes.js';

const NO_CHECKPOINTS = { step: 0, checkpointBytes: 0 };

export const folderOf = (id: string): string => join(SHARED_STAGES, id);

export class Library extends EventEmitter<{ released: [] }> {
  /** The ids of the stages that are being trained or scored. */
  readonly claimed = new Set<string>();
  private readonly stages = new Map<string, SharedStage>();
  private readonly lineages = new Map<string, SharedStage[]>();
  private bytes = 0;

  constructor(
    private readonly store: Store,
    private readonly budgetBytes: number,
  ) {
    super();
    this.setMaxListeners(0);
    for (const stage of store.stages.all()) {
      // A user may have cleared some of them away.
      const has = (name: string): boolean => existsSync(join(store.root, folderOf(stage.id), name));
      if (stage.checkpointBytes > 0 && !has('checkpoints')) Object.assign(stage, NO_CHECKPOINTS);
      if (stage.metrics && !has(MODEL_FILE)) Object.assign(stage, { state: 'waiting', metrics: undefined });
      if (stage.state === 'training') stage.state = stage.metrics ? 'finished' : 'waiting';
      this.index(stage);
    }
  }

  get checkpointBytes(): number {
    return this.bytes;
  }

  /** The store has it only once `put` has been called. */
  entry({ id, stage, lineage, steps, parent, teacher }: Node): SharedStage {
    const after = (parent ?? teacher)?.id;
    return (
      this.stages.get(id) ??
      this.index({ id, name: stage.name, lineage, after, state: 'waiting', step: 0, steps, checkpointBytes: 0 })
    );
  }

  byId(id: string): SharedStage {
    return this.stages.get(id)!;
  }

  checkpoints(id: string): Checkpoints {
    return new Checkpoints(join(this.store.root, folderOf(id)));
  }

  isScored(node: Node): boolean {
    return Boolean(this.entry(node).metrics);
  }

  /** It has ended, and still has its last checkpoint. */
  isContinuable(node: Node): boolean {
    return this.isScored(node) && this.entry(node).step === node.steps;
  }

  /** The stages that differ from this one only in length, and itself. */
  lineageOf(node: Node): SharedStage[] {
    return this.lineages.get(this.entry(node).lineage)!;
  }

  /** The stage whose checkpoint has the most of this one's steps. */
  donor(node: Node): SharedStage | undefined {
    const usable = ({ id, step }: SharedStage): boolean => step > 0 && step <= node.steps && !this.claimed.has(id);
    return this.lineageOf(node)
      .filter(usable)
      .sort((a, b) => b.step - a.step)[0];
  }

  change(stage: SharedStage, changes: Partial<SharedStage>): void {
    this.bytes += (changes.checkpointBytes ?? stage.checkpointBytes) - stage.checkpointBytes;
    Object.assign(stage, changes);
  }

  release(id: string): void {
    this.claimed.delete(id);
    this.emit('released');
  }

  keepWithinBudget(): void {
    if (this.bytes <= this.budgetBytes) return;
    const evicted = evictions([...this.stages.values()], this.needed(), this.budgetBytes);
    if (evicted.length === 0) return;
    try {
      // The store forgets them first, so that it never names a file that is gone.
      this.store.commit('', () => evicted.forEach((stage) => this.store.stages.put({ ...stage, ...NO_CHECKPOINTS })));
    } catch (error) {
      if (isDiskFull(error)) return;
      throw error;
    }
    for (const stage of evicted) {
      this.change(stage, NO_CHECKPOINTS);
      this.checkpoints(stage.id).remove();
    }
  }

  /** Those of each sweep's best trial, and of every trial that may still train. */
  private needed(): Set<string> {
    const trials = this.store.sweeps.all().flatMap(({ id, state, best }) => {
      const ended = state === 'finished' || state === 'cancelled';
      const all = ended ? [this.store.trial(id, best ?? 0)] : this.store.trials(id);
      return all.flatMap((trial) => (trial && (trial.number === best || isOpen(trial)) ? trial.stages.flat() : []));
    });
    return new Set([...this.claimed, ...trials]);
  }

  private index(stage: SharedStage): SharedStage {
    this.stages.set(stage.id, stage);
    if (!this.lineages.has(stage.lineage)) this.lineages.set(stage.lineage, []);
    this.lineages.get(stage.lineage)!.push(stage);
    this.bytes += stage.checkpointBytes;
    return stage;
  }
}
