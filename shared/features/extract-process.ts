import { availableParallelism } from 'node:os';
import { Piscina } from 'piscina';
import { serve } from '../process/serve.js';
import type { FeatureSettings } from '../recipe/schema.js';
import type { ClipFeatures } from './catalogue.js';

/** Each thread loads the engine, which takes as long as this many clips. */
const CLIPS_PER_THREAD = 64;
/** On a GPU each thread holds a client of its own. */
const MAX_THREADS: Record<string, number> = { cpu: 16, cuda: 4 };

const service = {
  extract(
    { paths, settings, device }: { paths: string[]; settings: FeatureSettings; device: string },
    report: (done: number) => void,
  ) {
    const threads = Math.min(availableParallelism(), MAX_THREADS[device], Math.ceil(paths.length / CLIPS_PER_THREAD));
    // A fixed size, because ending a thread that holds native code is unsafe. The process ends instead.
    const pool = new Piscina<string, ClipFeatures | string>({
      filename: new URL('extract-thread.js', import.meta.url).href,
      minThreads: threads,
      maxThreads: threads,
      concurrentTasksPerWorker: 2,
      atomics: 'disabled',
      workerData: { settings, device },
    });
    let done = 0;
    return Promise.all(paths.map((path) => pool.run(path).finally(() => report(++done))));
  },
};

export type ExtractService = typeof service;
serve(service);
