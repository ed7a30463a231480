// Listens to every clip. What it heard is kept by path and file times, so that a second check is quick.
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { stampOf } from '../features/catalogue.js';
import { featureCachePath } from '../paths.js';
import type { AudioFacts } from './screen.js';
import { mapOnThreads, type Progress } from './threads.js';

const FORMAT = 1;

export interface FileFacts extends AudioFacts {
  channels: number;
}

function openCache(): Database.Database {
  mkdirSync(featureCachePath(), { recursive: true });
  const database = new Database(join(featureCachePath(), `survey-${FORMAT}.db`), { timeout: 60_000 });
  return database.exec(
    'CREATE TABLE IF NOT EXISTS files (path TEXT PRIMARY KEY, stamp TEXT, facts TEXT) WITHOUT ROWID',
  );
}

export async function surveyAudio(paths: string[], onProgress?: Progress): Promise<Map<string, FileFacts | string>> {
  const survey = new Map<string, FileFacts | string>();
  const stamps = new Map<string, string>();
  const cache = openCache();
  try {
    const select = cache.prepare<string[], string>('SELECT facts FROM files WHERE path = ? AND stamp = ?').pluck();
    const lookUp = (path: string): void => {
      const stamp = stampOf(path);
      const facts = select.get(path, stamp);
      if (facts) survey.set(path, JSON.parse(facts));
      else stamps.set(path, stamp);
    };
    cache.transaction(() => new Set(paths).forEach(lookUp))();
    const items = [...stamps.keys()];
    const thread = new URL('survey-thread.js', import.meta.url);
    const results = await mapOnThreads<string, FileFacts | string>(thread, 'surveyFiles', { items }, onProgress);
    const insert = cache.prepare('REPLACE INTO files VALUES (?, ?, ?)');
    const keep = (path: string, index: number): void => {
      survey.set(path, results[index]);
      if (typeof results[index] !== 'string') insert.run(path, stamps.get(path), JSON.stringify(results[index]));
    };
    cache.transaction(() => items.forEach(keep))();
    return survey;
  } finally {
    cache.close();
  }
}
