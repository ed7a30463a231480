import { existsSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { writeWhole } from '../../shared/storage/files.js';
import { readModel, writeModel, type ModelFile } from '../../shared/storage/model-file.js';
import type { Progress } from '../store/records.js';

const nameOf = (step: number): string => `step-${step}.safetensors`;

/** A stage's checkpoint files. One counts only once the store names it, so a crash at any point leaves a whole one. */
export class Checkpoints {
  private readonly folder: string;

  constructor(stageFolder: string) {
    this.folder = join(stageFolder, 'checkpoints');
  }

  write(step: number, checkpoint: ModelFile): Promise<void> {
    return writeModel(join(this.folder, nameOf(step)), checkpoint);
  }

  read(step: number): ModelFile {
    return readModel(join(this.folder, nameOf(step)));
  }

  /** Reads before it returns, so that the source may be removed at once. */
  async copyFrom(source: Checkpoints, { step, best }: Progress): Promise<void> {
    const names = [...new Set([step, best?.step ?? step])].map(nameOf);
    const contents = names.map((name) => readFileSync(join(source.folder, name)));
    for (const [index, name] of names.entries()) await writeWhole(join(this.folder, name), [contents[index]]);
  }

  bytes(): number {
    const names = existsSync(this.folder) ? readdirSync(this.folder) : [];
    return names.reduce((sum, name) => sum + statSync(join(this.folder, name)).size, 0);
  }

  remove(): void {
    rmSync(this.folder, { recursive: true, force: true });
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
