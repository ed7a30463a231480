// The pages that are open, so that a command that ends can first let them read how it ended.
import { setTimeout as sleep } from 'node:timers/promises';

/** A page that has been silent for this long has gone. A hidden one is heard from every two seconds. */
const SILENCE_MILLISECONDS = 4000;
/** No page keeps a command waiting for longer. */
const PATIENCE_MILLISECONDS = 10_000;
const MOST_PAGES = 256;

export class Audience {
  /** The pages are being waited for. */
  ending = false;
  /** When each was last heard from, the latest last. */
  private readonly heard = new Map<string, number>();

  hear(page: string): void {
    this.forget(page);
    this.heard.set(page, performance.now());
    if (this.heard.size > MOST_PAGES) this.forget(this.heard.keys().next().value!);
  }

  forget(page: string): void {
    this.heard.delete(page);
  }

  /** Resolves once each page has left, and so at once if none is open. */
  async seeOff(): Promise<void> {
    this.ending = true;
    const deadline = performance.now() + PATIENCE_MILLISECONDS;
    const isWatched = (now: number): boolean =>
      now < deadline && [...this.heard.values()].some((at) => now - at < SILENCE_MILLISECONDS);
    while (isWatched(performance.now())) await sleep(20);
  }
}
