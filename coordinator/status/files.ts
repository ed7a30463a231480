// What `fetch` takes away. The paths come from the store's records, and never from a request.
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { InputError } from '../../shared/errors.js';
import { MODEL_FILE } from '../run/context.js';
import type { Target } from '../steering.js';
import type { Store } from '../store/store.js';
import { sweepCsv } from './csv.js';
import { statusOf, theOnly, trialOf } from './report.js';
import type { RunReport, SweepReport } from './types.js';

export type NamedFile = [name: string, content: Buffer];

const jsonFile = (value: unknown): NamedFile => ['results.json', Buffer.from(`${JSON.stringify(value, null, 2)}\n`)];

const modelFile = async (path?: string): Promise<NamedFile[]> => (path ? [[MODEL_FILE, await readFile(path)]] : []);

/** The results so far, with the best trial's model. */
export const sweepFiles = async (report: SweepReport): Promise<NamedFile[]> => [
  jsonFile(report),
  ['results.csv', Buffer.from(sweepCsv(report))],
  ...(await modelFile(report.best?.model)),
];

export async function filesOf(
  store: Store,
  { name, trial }: Target,
  isGoing?: (id: string) => boolean,
): Promise<NamedFile[]> {
  const { runs, sweeps } = statusOf(store, name, null, isGoing);
  const work = theOnly<RunReport | SweepReport>([...runs, ...sweeps], name);
  if (trial) {
    const chosen = trialOf(work, trial);
    if (!chosen.model) throw new InputError(`trial ${trial} is ${chosen.state}, and has no model`);
    return [jsonFile(chosen), ...(await modelFile(chosen.model))];
  }
  if ('trials' in work) return sweepFiles(work);
  if (!work.stages.at(-1)!.result) throw new InputError(`${work.folder} is ${work.state}, and has no model yet`);
  return [jsonFile(work), ...(await modelFile(join(store.root, work.folder, MODEL_FILE)))];
}
