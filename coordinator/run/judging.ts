// The arithmetic of scoring, which takes seconds at DESED's size. It runs in a pool of threads, so that the
// coordinator's own goes on serving workers.
import { availableParallelism } from 'node:os';
import { Piscina } from 'piscina';
import type * as judge from './judge.js';

type Judge = typeof judge;

const MAX_THREADS = 8;

let pool: Piscina | undefined;

export function judged<Name extends keyof Judge>(
  name: Name,
  argument: Parameters<Judge[Name]>[0],
): Promise<ReturnType<Judge[Name]>> {
  pool ??= new Piscina({
    filename: new URL('judge.js', import.meta.url).href,
    minThreads: 1,
    maxThreads: Math.min(availableParallelism(), MAX_THREADS),
    idleTimeout: 60_000,
  });
  return pool.run(argument, { name });
}
