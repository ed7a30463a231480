import { join } from 'node:path';
import Database from 'better-sqlite3';

/** Takes a folder for this process, or gives nothing if another has it. The system frees it however the process ends. */
export function tryLock(folder: string, waitMilliseconds: number): { close(): void } | undefined {
  const database = new Database(join(folder, 'sedfleet.lock'), { timeout: waitMilliseconds });
  try {
    return database.exec('PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE');
  } catch (error) {
    database.close();
    if ((error as { code?: string }).code === 'SQLITE_BUSY') return undefined;
    throw error;
  }
}
