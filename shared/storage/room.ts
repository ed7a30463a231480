import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../errors.js';

const RETRY_MILLISECONDS = 1000;

/** By the message, which is all that is left of an error that has crossed between processes. */
export const isDiskFull = (error: unknown): boolean =>
  /\b(ENOSPC|EDQUOT)\b|No space left on device|database or disk is full|disk I\/O error/.test(messageOf(error));

/** Says whether the disk took it. */
export function unlessFull(write: () => void): boolean {
  try {
    write();
    return true;
  } catch (error) {
    if (isDiskFull(error)) return false;
    throw error;
  }
}

/** Tries `write` until the disk takes it. `onFull` hears of the first refusal. */
export async function withRoom<Result>(
  write: () => Result | Promise<Result>,
  signal: AbortSignal,
  onFull: (message: string) => void,
): Promise<Result> {
  for (let first = true; ; first = false) {
    try {
      return await write();
    } catch (error) {
      if (!isDiskFull(error) || signal.aborted) throw error;
      if (first) onFull(`Waiting for room on the disk: ${messageOf(error)}`);
      await sleep(RETRY_MILLISECONDS);
    }
  }
}
