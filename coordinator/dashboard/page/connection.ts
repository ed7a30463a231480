// Whether the server is there: one state for the whole page. It goes by a pulse that costs the server nothing, so
// that a slow answer to anything else is no outage.
import type { Pulse } from '../api.js';

const PULSE_MILLISECONDS = { usual: 1000, ending: 100 };
const PATIENCE_MILLISECONDS = 4000;
/** A browser opens six connections to a server, and the pulse must not have to queue for one. */
const MOST_AT_ONCE = 4;
const PAGE = Math.random().toString(36).slice(2);

export interface Connection extends Omit<Pulse, 'ending'> {
  /** A command that is `ending` waits for the page to read its last state. */
  state: 'live' | 'lost' | 'ending' | 'ended';
  /** When the server last answered. */
  heardAt: number;
  /** It grows whenever all that is shown has to be asked for again. */
  round: number;
  /** The answers that are wanted, and that the command ended without giving. */
  missing: number;
}

export const connection: Connection = { state: 'live', heardAt: Date.now(), round: 0, missing: 0 };

export class Ended extends Error {
  constructor() {
    super('The command has ended.');
  }
}

/** Calls off the requests that are under way when the server is lost. */
let outage = new AbortController();
const requests = { open: 0, sent: 0, ever: 0 };
const turns = new EventTarget();

export function change(changes: Partial<Connection>): void {
  const isNews = Object.entries(changes).some(([name, value]) => connection[name as keyof Connection] !== value);
  Object.assign(connection, changes);
  if (isNews) dispatchEvent(new Event('connection'));
}

function enter(state: Connection['state']): void {
  if (state === connection.state) return;
  const isBack = state === 'live' || state === 'ending';
  if (isBack && outage.signal.aborted) outage = new AbortController();
  change({ state, round: connection.round + Number(isBack) });
  if (!isBack) outage.abort();
}

const next = (name: 'pulse' | 'room'): Promise<unknown> =>
  new Promise((resolve) => turns.addEventListener(name, resolve, { once: true }));

/** Sends a request until it is answered, however many outages that takes. Only `signal` and the command's end stop it. */
export async function persist<Answer>(
  send: (signal: AbortSignal) => Promise<Answer>,
  signal?: AbortSignal | null,
): Promise<Answer> {
  requests.open++;
  requests.ever++;
  try {
    for (; ; await next('pulse')) {
      while (requests.sent >= MOST_AT_ONCE) await next('room');
      signal?.throwIfAborted();
      if (connection.state === 'ended') throw new Ended();
      if (connection.state === 'lost') continue;
      requests.sent++;
      try {
        return await send(AbortSignal.any([outage.signal, ...(signal ? [signal] : [])]));
      } catch {
        signal?.throwIfAborted();
      } finally {
        requests.sent--;
        turns.dispatchEvent(new Event('room'));
      }
    }
  } finally {
    requests.open--;
  }
}

/** Takes the server's pulse until `signal` aborts or the command has ended. */
export async function keepInTouch(
  send: (path: string, init: RequestInit) => Promise<Response>,
  signal: AbortSignal,
): Promise<void> {
  const leave = (): void => void send(`pulse?page=${PAGE}&leaving=1`, { keepalive: true }).catch(() => {});
  addEventListener('pagehide', () => connection.state === 'ended' || leave(), { signal });
  while (!signal.aborted && connection.state !== 'ended') {
    const [wasEnding, wasIdle, before] = [connection.state === 'ending', requests.open === 0, requests.ever];
    try {
      const response = await send(`pulse?page=${PAGE}`, { signal: AbortSignal.timeout(PATIENCE_MILLISECONDS) });
      if (!response.ok) throw new Error(response.statusText);
      const { ending, reopen, silentSince }: Pulse = await response.json();
      connection.heardAt = Date.now();
      change({ reopen, silentSince });
      // One answer can lead to another request, so the page has it all only after a whole pulse without any.
      const hasAll = wasEnding && wasIdle && requests.ever === before;
      if (hasAll) leave();
      enter(hasAll ? 'ended' : ending ? 'ending' : 'live');
    } catch {
      if (!signal.aborted) enter(wasEnding ? 'ended' : 'lost');
    }
    turns.dispatchEvent(new Event('pulse'));
    // A timer that is set after an answer, and not by another timer, still fires within a second in a hidden tab.
    const rest = PULSE_MILLISECONDS[connection.state === 'ending' ? 'ending' : 'usual'];
    await new Promise((resolve) => setTimeout(resolve, rest));
  }
}
