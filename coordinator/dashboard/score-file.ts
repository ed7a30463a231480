// A clip's frame scores in the cache. They lie class by class, so that any stretch of one is read without the rest.
import { randomUUID } from 'node:crypto';
import {
  closeSync,
  existsSync,
  mkdirSync,
  openSync,
  renameSync,
  rmSync,
  statSync,
  utimesSync,
  writeSync,
} from 'node:fs';
import { readdir, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import type { FrameScores } from '../../shared/tables/frame-scores.js';
import { ExplainedError } from '../../shared/util/errors.js';
import { inCache, readPart } from '../../shared/util/files.js';
import { cachePath } from '../../shared/util/paths.js';
import { bytesOf, floatsOf } from '../../shared/util/vectors.js';

const MOST_BYTES = 2 ** 31;
const folder = (): string => cachePath('clip-scores');

/** The number of frames, and then `room` scores for each class. */
export class ScoreFile {
  frames = 0;
  private readonly path: string;

  constructor(
    name: string,
    private readonly classes: number,
    private readonly room: number,
  ) {
    this.path = join(folder(), name);
  }

  /** Whether the cache has it whole. */
  find(): boolean {
    if (!existsSync(this.path)) return false;
    const start = readPart(this.path, 0, 4);
    this.frames = start.length === 4 ? start.readUInt32LE() : 0;
    if (this.frames === 0 || readPart(this.path, this.placeOf(this.classes - 1, this.frames - 1), 4).length < 4) {
      return false;
    }
    inCache(this.path, () => utimesSync(this.path, new Date(), new Date()));
    return true;
  }

  /** `parts` follow one another. */
  async write(parts: AsyncIterable<FrameScores>): Promise<void> {
    const { path, classes } = this;
    const temporary = `${path}.${randomUUID()}.partial`;
    const file = inCache(path, () => {
      mkdirSync(folder(), { recursive: true });
      return openSync(temporary, 'wx');
    });
    const put = (bytes: Uint8Array, place: number): void =>
      inCache(path, () => {
        let done = 0;
        while (done < bytes.length) done += writeSync(file, bytes, done, bytes.length - done, place + done);
      });
    try {
      this.frames = 0;
      for await (const { boundaries, values } of parts) {
        const track = new Float32Array(boundaries.length - 1);
        for (let column = 0; column < classes; column++) {
          for (let frame = 0; frame < track.length; frame++) track[frame] = values[frame * classes + column];
          put(bytesOf(track), this.placeOf(column, this.frames));
        }
        this.frames += track.length;
      }
      put(new Uint8Array(Uint32Array.of(this.frames).buffer), 0);
      inCache(path, () => renameSync(temporary, path));
      trimNowAndThen(statSync(path).size);
    } finally {
      closeSync(file);
      rmSync(temporary, { force: true });
    }
  }

  read(column: number, first: number, count: number): Float32Array {
    if (!existsSync(this.path)) throw new ExplainedError("the clip's scores have left the cache, and are made again");
    return floatsOf(readPart(this.path, this.placeOf(column, first), 4 * Math.min(count, this.frames - first)));
  }

  private placeOf(column: number, frame: number): number {
    return 4 * (1 + column * this.room + frame);
  }
}

/** Since the last trim. A process's first file has one too, as the process may not live long. */
let writtenBytes = Infinity;

function trimNowAndThen(bytes: number): void {
  if ((writtenBytes += bytes) < MOST_BYTES / 32) return;
  writtenBytes = 0;
  void trimScoreFiles();
}

/** Removes those that were used longest ago. Other processes add and remove files meanwhile. */
async function trimScoreFiles(): Promise<void> {
  const files: { path: string; size: number; used: number }[] = [];
  for (const name of await readdir(folder()).catch(() => [])) {
    const path = join(folder(), name);
    const found = await stat(path).catch(() => undefined);
    if (found) files.push({ path, size: 512 * found.blocks, used: found.mtimeMs });
  }
  let bytes = 0;
  for (const { path, size } of files.sort((a, b) => b.used - a.used)) {
    if ((bytes += size) > MOST_BYTES) await rm(path).catch(() => {});
  }
}
