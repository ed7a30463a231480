// Which features belong to which audio. Content decides; a file's path and times only save hashing it again.
import { mkdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { InputError, messageOf } from '../errors.js';
import { featureCachePath } from '../paths.js';
import type { FeatureSettings } from '../recipe/schema.js';
import { hasFeatures } from './files.js';

/** Raised whenever the same settings would give other features, or more is kept. */
const FORMAT = 3;

export interface ClipFeatures {
  /** The hashes of the audio file and of its features. */
  audio: string;
  features: string;
  frames: number;
  seconds: number;
  /** The file's own. */
  sampleRate: number;
  peak: number;
}

export function stampOf(path: string): string {
  try {
    const { size, ino, mtimeNs, ctimeNs } = statSync(path, { bigint: true });
    return [size, ino, mtimeNs, ctimeNs].join();
  } catch (error) {
    throw new InputError(`cannot read the audio in ${path}: ${messageOf(error)}`);
  }
}

export class Catalogue {
  private readonly database: Database.Database;
  private readonly settings: string;
  private readonly selectAudio: Database.Statement<[string, string], string>;
  private readonly selectFeatures: Database.Statement<[string, string], ClipFeatures>;

  readonly record: (path: string, stamp: string, clip: ClipFeatures) => void;

  /** A CPU's and a GPU's features differ in their last bits, so each has its own. */
  constructor(settings: FeatureSettings, device: string) {
    mkdirSync(featureCachePath(), { recursive: true });
    this.settings = JSON.stringify([settings, device]);
    this.database = new Database(join(featureCachePath(), `catalogue-${FORMAT}.db`), { timeout: 60_000 });
    this.database.exec(`
      PRAGMA journal_mode = WAL;
      PRAGMA synchronous = NORMAL;
      CREATE TABLE IF NOT EXISTS files (path TEXT PRIMARY KEY, stamp TEXT, audio TEXT) WITHOUT ROWID;
      CREATE TABLE IF NOT EXISTS features (
        audio TEXT, settings TEXT, features TEXT, frames INTEGER, seconds REAL, sampleRate INTEGER, peak REAL,
        PRIMARY KEY (audio, settings)
      ) WITHOUT ROWID`);
    this.selectAudio = this.database
      .prepare<[string, string], string>('SELECT audio FROM files WHERE path = ? AND stamp = ?')
      .pluck();
    this.selectFeatures = this.database.prepare(
      'SELECT audio, features, frames, seconds, sampleRate, peak FROM features WHERE audio = ? AND settings = ?',
    );
    const [addFeatures, addFile] = ['features VALUES (?, ?, ?, ?, ?, ?, ?)', 'files VALUES (?, ?, ?)'].map((row) =>
      this.database.prepare(`REPLACE INTO ${row}`),
    );
    this.record = this.database.transaction((path: string, stamp: string, clip: ClipFeatures) => {
      addFeatures.run(clip.audio, this.settings, clip.features, clip.frames, clip.seconds, clip.sampleRate, clip.peak);
      addFile.run(path, stamp, clip.audio);
    });
  }

  byContent(audio: string): ClipFeatures | undefined {
    const found = this.selectFeatures.get(audio, this.settings);
    return found && hasFeatures(found.features) ? found : undefined;
  }

  byPath(path: string): ClipFeatures | undefined {
    const audio = this.selectAudio.get(path, stampOf(path));
    return audio === undefined ? undefined : this.byContent(audio);
  }

  close(): void {
    this.database.close();
  }
}
