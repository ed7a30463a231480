// Every stage that any sweep has asked for: whether it is trained, what can start, and what it takes of the disk.
import { EventEmitter } from 'node:events';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { fileEntries, filesOf, hashOfFile } from '../../shared/recipe/files.js';
import { InputError } from '../../shared/util/errors.js';
import { MODEL_FILE, SHARED_STAGES } from '../store/folders.js';
import { isOpen, summaryOf, type Progress, type StageRecord, type StageSummary } from '../store/records.js';
import type { Store } from '../store/store.js';
import { Checkpoints } from './checkpoints.js';
import { type StageNode } from './hasher.js';
import { oldLineages } from './old-lineages.js';

const NO_CHECKPOINTS = { step: 0, checkpointBytes: 0 };
/** Evicting a little more than is needed makes the next eviction rarer. */
const HEADROOM = 0.9;

const folderOf = (id: string): string => join(SHARED_STAGES, id);

/**
 * The stages whose checkpoints to give up. Spares the `needed`, and takes stages that no other builds on first, from
 * the lowest score up. Models and scores are never given up.
 */
export function evictions(stages: StageSummary[], needed: Set<string>, budgetBytes: number): StageSummary[] {
  let bytes = stages.reduce((sum, { checkpointBytes }) => sum + checkpointBytes, 0);
  if (bytes <= budgetBytes) return [];
  const unfinished = stages.filter(({ id, metrics }) => needed.has(id) && !metrics);
  // A stage that has not begun will go on from the longest of its lineage that is no longer than itself.
  const lineages = new Set(unfinished.filter(({ step }) => step === 0).map(({ lineage }) => lineage));
  const parents = new Set(stages.map(({ after }) => after));
  const worth = ({ id, metrics }: StageSummary): number =>
    (parents.has(id) ? 10 : 0) + (metrics ? metrics.tuningPsds1 + metrics.tuningPsds2 : 0);
  return stages
    .filter(({ id, lineage, checkpointBytes }) => checkpointBytes > 0 && !needed.has(id) && !lineages.has(lineage))
    .sort((a, b) => worth(a) - worth(b))
    .filter(({ checkpointBytes }) => (bytes -= checkpointBytes) + checkpointBytes > HEADROOM * budgetBytes);
}

export class StageCache extends EventEmitter<{ released: [] }> {
  /** The ids of the stages that are being trained or scored. */
  readonly claimed = new Set<string>();
  /** For a `StageHasher`. */
  readonly oldLineages: ReadonlyMap<string, string>;
  readonly stages = new Map<string, StageSummary>();
  private readonly lineages = new Map<string | undefined, StageSummary[]>();
  private bytes = 0;

  constructor(
    private readonly store: Store,
    private readonly budgetBytes: number,
  ) {
    super();
    this.setMaxListeners(0);
    for (const stored of store.stages.cached()) {
      const stage = this.index({ ...stored });
      // A user may have cleared some of them away.
      const has = (name: string): boolean => existsSync(join(store.root, folderOf(stage.id), name));
      if (stage.step > 0 && !has('checkpoints')) this.change(stage, NO_CHECKPOINTS);
      if (stage.metrics && !has(MODEL_FILE)) this.change(stage, { state: 'waiting', metrics: undefined });
      if (stage.state === 'training') stage.state = stage.metrics ? 'finished' : 'waiting';
      if (stage.step !== stored.step || stage.state !== stored.state) {
        store.writeIfRoom(() => store.stages.putSummary(stage));
      }
    }
    this.oldLineages = oldLineages(store);
  }

  get checkpointBytes(): number {
    return this.bytes;
  }

  /** The store gets a new one with the first trial that lists it. */
  entry({ id, stage, lineage, steps, parent, teacher }: StageNode): StageSummary {
    const after = (parent ?? teacher)?.id;
    return (
      this.stages.get(id) ??
      this.index({ id, name: stage.name, lineage, after, state: 'waiting', step: 0, steps, checkpointBytes: 0 })
    );
  }

  byId(id: string): StageSummary {
    return this.stages.get(id)!;
  }

  isScored(node: StageNode): boolean {
    return Boolean(this.entry(node).metrics);
  }

  /** It has ended, and still has its last checkpoint. */
  isContinuable(node: StageNode): boolean {
    return this.isScored(node) && this.entry(node).step === node.steps;
  }

  /** The ids of the stages that have to be trained on the way to the `goals`. */
  needed(goals: StageNode[]): Set<string> {
    return new Set([...this.towards(goals)].map(({ id }) => id));
  }

  /** Those of them that can start now, in the goals' order. */
  *ready(goals: StageNode[], failed: ReadonlyMap<string, unknown>): Generator<StageNode> {
    const { claimed } = this;
    let needed: Set<string> | undefined;
    const isComing = (id: string): boolean => !failed.has(id) && (needed ??= this.needed(goals)).has(id);
    /** Its steps are the start of this one's, and would otherwise be trained twice. */
    const waitsForShorter = (node: StageNode): boolean =>
      this.lineageOf(node).some(({ id, steps }) =>
        claimed.has(id) ? steps <= node.steps : steps < node.steps && isComing(id),
      );
    for (const node of this.towards(goals)) {
      if (claimed.has(node.id) || failed.has(node.id)) continue;
      if (this.missing(node).length === 0 && !waitsForShorter(node)) yield node;
    }
  }

  /** Stores the record of a claimed stage that is about to train, with the most progress that its lineage has. */
  async begin(node: StageNode, reason: string): Promise<StageRecord> {
    const { id, stage, links, dataFingerprint, files } = node;
    for (const [field, path] of fileEntries(filesOf(stage.recipe, Boolean(links.teacher)))) {
      if (hashOfFile(path) !== files[field]) throw new InputError(`${path} has changed since the sweep began`);
    }
    const progress = await this.progressOf(node);
    const record: StageRecord = {
      ...{ ...this.entry(node), ...stage, ...links, dataFingerprint, files, progress, reason },
      folder: folderOf(id),
      state: 'training',
      error: undefined,
      step: progress?.step ?? 0,
    };
    this.store.stages.put(record);
    return record;
  }

  /** Takes over what training has changed in a record, and measures its checkpoints. */
  update(record: StageSummary): StageSummary {
    const entry = this.byId(record.id);
    record.checkpointBytes = this.checkpoints(record.id).bytes();
    this.change(entry, { ...summaryOf(record), name: entry.name });
    return entry;
  }

  /** The stage is then run again when that file is needed. Training itself finds out what its checkpoints are worth. */
  forget(id: string, file: 'checkpoint' | 'model'): void {
    if (this.claimed.has(id)) return;
    const stage = this.byId(id);
    this.change(stage, file === 'model' ? { state: 'waiting', metrics: undefined } : { step: 0 });
    this.store.writeIfRoom(() => this.store.stages.putSummary(stage));
  }

  release(id: string): void {
    this.claimed.delete(id);
    this.emit('released');
  }

  keepWithinBudget(): void {
    const { store } = this;
    if (this.bytes <= this.budgetBytes) return;
    const evicted = evictions([...this.stages.values()], this.inUse(), this.budgetBytes);
    // The store forgets them first, so that it never names a file that is gone.
    const forget = (): void => evicted.forEach((stage) => store.stages.putSummary({ ...stage, ...NO_CHECKPOINTS }));
    if (evicted.length === 0 || !store.writeIfRoom(forget)) return;
    for (const stage of evicted) {
      this.change(stage, NO_CHECKPOINTS);
      this.checkpoints(stage.id).remove();
    }
  }

  /** The stages that differ from this one only in length, and itself. */
  private lineageOf(node: StageNode): StageSummary[] {
    return this.lineages.get(this.entry(node).lineage)!;
  }

  /** What has to be trained before this stage can start. */
  private missing({ parent, teacher }: StageNode): StageNode[] {
    return [
      ...(parent && !this.isContinuable(parent) ? [parent] : []),
      ...(teacher && !this.isScored(teacher) ? [teacher] : []),
    ];
  }

  private *towards(goals: StageNode[]): Generator<StageNode> {
    const seen = new Set<string>();
    for (const goal of goals) {
      for (let node, stack = this.isScored(goal) ? [] : [goal]; (node = stack.pop());) {
        if (seen.has(node.id)) continue;
        seen.add(node.id);
        yield node;
        stack.push(...this.missing(node).reverse());
      }
    }
  }

  /** Its own, or else that of a shorter stage of its lineage that got further, whose checkpoints it copies. */
  private async progressOf(node: StageNode): Promise<Progress | undefined> {
    const own = this.entry(node);
    const further = ({ id, step }: StageSummary): boolean =>
      step > own.step && step <= node.steps && !this.claimed.has(id);
    const donor = this.lineageOf(node)
      .filter(further)
      .reduce((best, other) => (other.step > best.step ? other : best), own);
    const progress = donor.step > 0 ? this.store.stages.get(donor.id)?.progress : undefined;
    if (progress && donor !== own) await this.checkpoints(node.id).copyFrom(this.checkpoints(donor.id), progress);
    return progress;
  }

  private checkpoints(id: string): Checkpoints {
    return new Checkpoints(join(this.store.root, folderOf(id)));
  }

  private change(stage: StageSummary, changes: Partial<StageSummary>): void {
    this.bytes += (changes.checkpointBytes ?? stage.checkpointBytes) - stage.checkpointBytes;
    Object.assign(stage, changes);
  }

  /** The stages of each sweep's best trial, and of every trial that may still train. */
  private inUse(): Set<string> {
    const { jobs, trials } = this.store;
    const ids = jobs.all().flatMap((job) => {
      if (job.kind !== 'sweep') return [];
      const { id, state, best } = job;
      const all = state === 'finished' || state === 'cancelled' ? [trials.get(id, best ?? 0)] : trials.all(id);
      return all.flatMap((trial) => (trial && (trial.number === best || isOpen(trial)) ? trial.stages.flat() : []));
    });
    return new Set([...this.claimed, ...ids]);
  }

  private index(stage: StageSummary): StageSummary {
    this.stages.set(stage.id, stage);
    if (!this.lineages.has(stage.lineage)) this.lineages.set(stage.lineage, []);
    this.lineages.get(stage.lineage)!.push(stage);
    this.bytes += stage.checkpointBytes;
    return stage;
  }
}
