import { availableParallelism } from 'node:os';
import pLimit from 'p-limit';
import { serve } from '../process/serve.js';
import type { ClipFeatures } from './catalogue.js';
import type { Extraction } from './extractor.js';

/** Each thread loads the engine, which takes as long as this many clips. */
const CLIPS_PER_THREAD = 64;
/** On a GPU each thread holds a client of its own. */
const MAX_THREADS: Record<string, number> = { cpu: 16, cuda: 4 };
/** A thread computes while its earlier clips are written. */
const CLIPS_AT_ONCE = 4;

async function onThreads(threads: number, job: Extraction): Promise<(path: string) => Promise<ClipFeatures | string>> {
  if (threads === 1) {
    const [extract, limit] = [(await import('./extractor.js')).extractor(job), pLimit(CLIPS_AT_ONCE)];
    return (path) => limit(extract, path);
  }
  const { Piscina } = await import('piscina');
  // A fixed size, because ending a thread that holds native code is unsafe. The process ends instead.
  const pool = new Piscina<string, ClipFeatures | string>({
    filename: new URL('extract-thread.js', import.meta.url).href,
    minThreads: threads,
    maxThreads: threads,
    concurrentTasksPerWorker: CLIPS_AT_ONCE,
    atomics: 'disabled',
    workerData: job,
  });
  return (path) => pool.run(path);
}

const service = {
  async extract({ paths, ...job }: Extraction & { paths: string[] }, report: (done: number) => void) {
    const useful = Math.ceil(paths.length / CLIPS_PER_THREAD);
    const extract = await onThreads(Math.min(availableParallelism(), MAX_THREADS[job.device], useful), job);
    let done = 0;
    return Promise.all(paths.map((path) => extract(path).finally(() => report(++done))));
  },
};

export type ExtractService = typeof service;
serve(service);
