import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { writeWhole } from '../../shared/storage/files.js';
import { MODEL_FILE } from '../run/context.js';
import { sweepFiles } from '../status/files.js';
import { sweepReport } from '../status/report.js';
import type { SweepReport } from '../status/types.js';
import type { SweepRecord } from '../store/records.js';
import type { Store } from '../store/store.js';

/** Into the folder of a sweep that has ended. */
export async function writeResults(store: Store, record: SweepRecord): Promise<SweepReport> {
  const report = sweepReport(store, { ...record, state: record.best ? 'finished' : 'failed' });
  for (const [name, content] of await sweepFiles(report)) {
    await writeWhole(join(store.root, record.folder, name), [content]);
  }
  // That of an earlier submission would pass for this one's. Its stage still has it.
  if (!report.best) await rm(join(store.root, record.folder, MODEL_FILE), { force: true });
  return report;
}
