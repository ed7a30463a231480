import { readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Stage } from '../../shared/recipe/stages.js';
import { readModel, writeModel, type ModelFile } from '../../shared/storage/model-file.js';
import type { Progress } from '../store/store.js';
import { stageFolder } from './context.js';

const nameOf = (step: number): string => `step-${step}.safetensors`;

/** A stage's checkpoint files. One counts only once the store names it, so a crash at any point leaves a whole one. */
export class Checkpoints {
  private readonly folder: string;

  constructor(runFolder: string, stage: Stage) {
    this.folder = join(stageFolder(runFolder, stage), 'checkpoints');
  }

  write(step: number, checkpoint: ModelFile): Promise<void> {
    return writeModel(join(this.folder, nameOf(step)), checkpoint);
  }

  read(step: number): ModelFile {
    return readModel(join(this.folder, nameOf(step)));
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
