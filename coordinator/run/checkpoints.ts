import { readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Recipe } from '../../shared/recipe/schema.js';
import { readModel, writeModel } from '../../shared/storage/model-file.js';
import type { HostState } from '../../shared/training/state.js';
import type { Progress } from '../store/store.js';

const nameOf = (step: number): string => `step-${step}.safetensors`;

/** A run's checkpoint files. One counts only once the store names it, so a crash at any point leaves a whole one. */
export class Checkpoints {
  private readonly folder: string;

  constructor(
    runFolder: string,
    private readonly recipe: Recipe,
    private readonly classes: string[],
  ) {
    this.folder = join(runFolder, 'checkpoints');
  }

  write(step: number, state: HostState): Promise<void> {
    const { recipe, classes } = this;
    return writeModel(join(this.folder, nameOf(step)), { recipe, classes, use: 'student', vectors: state });
  }

  read(step: number): HostState {
    return readModel(join(this.folder, nameOf(step))).vectors as HostState;
  }

  /** Keeps the last and the best, and clears away what an interrupted write left. */
  async prune({ step, best }: Progress): Promise<void> {
    const kept = [nameOf(step), best && nameOf(best.step)];
    const stale = (await readdir(this.folder)).filter(
      (name) => /^step-\d+\.safetensors/.test(name) && !kept.includes(name),
    );
    await Promise.all(stale.map((name) => rm(join(this.folder, name), { force: true })));
  }
}
