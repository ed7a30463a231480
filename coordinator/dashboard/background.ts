// Long work that goes on between the page's requests, so that its process can answer others meanwhile.
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { InputError } from '../../shared/util/errors.js';
import type { Followed, Progress } from './clip-api.js';

const MOST_KEPT = 6;
const AT_ONCE = 2;
/** Quick work is answered in one request. */
const WAIT_MILLISECONDS = 700;
/** Work that no page has asked about for this long gives way to work that waits. */
const PATIENCE_MILLISECONDS = 4000;
/** The user may mend what no key holds, as by installing FFmpeg, so a problem is looked into again after this long. */
const PROBLEM_MILLISECONDS = 15_000;

/** Throws once the work is no longer wanted. */
export type Report = (progress: Progress) => void;

interface Entry<Value> {
  state: Followed<Value>;
  failure?: unknown;
  ended: Promise<void>;
  asked: number;
  expires?: number;
}

/** With the system's words for a missing file in ordinary ones. */
const plainly = ({ message }: Error): string => message.replace(/^.*ENOENT: [^']*'(.*)'$/gm, '$1 is missing');

export class Background<Value> {
  /** The one that was asked about last comes last. */
  private readonly entries = new Map<string, Entry<Value>>();
  private readonly turn = pLimit(AT_ONCE);
  private latest = 0;

  /** `key` holds all that the value depends on. The work is started unless it has been. */
  async follow(key: string, work: (report: Report) => Promise<Value>): Promise<Followed<Value>> {
    if (performance.now() > (this.entries.get(key)?.expires ?? Infinity)) this.entries.delete(key);
    const known = this.entries.get(key);
    const entry = known ?? this.start(key, work);
    entry.asked = this.latest = performance.now();
    this.entries.delete(key);
    this.entries.set(key, entry);
    for (const old of [...this.entries.keys()].slice(0, -MOST_KEPT)) this.entries.delete(old);
    if (!known) await Promise.race([entry.ended, sleep(WAIT_MILLISECONDS)]);
    if (!entry.failure) return entry.state;
    // It may pass, so the next request tries again.
    this.entries.delete(key);
    throw entry.failure;
  }

  private start(key: string, work: (report: Report) => Promise<Value>): Entry<Value> {
    const report: Report = (progress) => {
      const isCurrent = this.entries.get(key) === entry;
      const isInTheWay = this.turn.pendingCount > 0 && this.latest - entry.asked > PATIENCE_MILLISECONDS;
      if (!isCurrent || isInTheWay) {
        if (isCurrent) this.entries.delete(key);
        throw new Error('no page wants this any more');
      }
      entry.state = { progress };
    };
    const progress = { doing: 'Loading the model', share: 0 };
    const ended = this.turn(() => {
      report(progress);
      return work(report);
    }).then(
      (value) => void (entry.state = { value }),
      (error) => {
        if (error instanceof InputError) {
          entry.state = { problem: plainly(error) };
          entry.expires = performance.now() + PROBLEM_MILLISECONDS;
        } else entry.failure = error;
      },
    );
    const entry: Entry<Value> = { state: { progress }, ended, asked: performance.now() };
    return entry;
  }
}

/** What the user can mend is part of the answer, so that the page goes on asking until they have. */
export async function orProblem<Answer>(answer: () => Promise<Answer>): Promise<Answer | { problem: string }> {
  try {
    return await answer();
  } catch (error) {
    if (error instanceof InputError) return { problem: plainly(error) };
    throw error;
  }
}
