// Asks the server. The browser keeps only the viewing key, and never the token that it was got with.
import { persist } from './connection.js';

const KEY = 'sedfleet.key';
const SIGN_IN_MILLISECONDS = 20_000;

/** Why the last token or key was refused. */
export let refusal: string | undefined;

export const isSignedIn = (): boolean => localStorage.getItem(KEY) !== null;

function keep(key: string | null, why?: string): void {
  if (key === null) localStorage.removeItem(KEY);
  else localStorage.setItem(KEY, key);
  refusal = why;
  dispatchEvent(new Event('session'));
}

export const signOut = (): void => keep(null);

/** The server's own answer, as opposed to none. */
export class Refused extends Error {
  constructor(
    message: string,
    readonly status: number,
  ) {
    super(message);
  }
}

const faultOf = async (response: Response): Promise<Refused> =>
  new Refused((await response.json().catch(() => ({}))).error ?? `status ${response.status}`, response.status);

const sendWith = (secret: string | null, path: string, init: RequestInit): Promise<Response> =>
  fetch(`api/${path}`, { ...init, headers: { ...init.headers, Authorization: `Bearer ${secret}` } });

/** One try. A key that is no longer good is dropped. */
export async function send(path: string, init: RequestInit): Promise<Response> {
  const key = localStorage.getItem(KEY);
  const response = await sendWith(key, path, init);
  if (response.status === 401 && key !== null && key === localStorage.getItem(KEY)) {
    keep(null, 'You were signed out, as the dashboard at this address now has another token.');
  }
  return response;
}

/** Waits through outages, and gives the answer once it is whole. */
export async function ask(path: string, init: RequestInit = {}): Promise<Response> {
  const response = await persist(async (signal) => {
    const begun = await send(path, { ...init, signal });
    return begun.status === 304 ? begun : new Response(await begun.arrayBuffer(), begun);
  }, init.signal);
  if (response.ok || response.status === 304) return response;
  throw await faultOf(response);
}

/** A failure sets `refusal`, and leaves any earlier key as it is. */
export async function signIn(token: string): Promise<void> {
  try {
    const secret = token.trim().replace(/[^!-~]/g, '?');
    const response = await sendWith(secret, 'key', { signal: AbortSignal.timeout(SIGN_IN_MILLISECONDS) });
    if (!response.ok) throw await faultOf(response);
    keep((await response.json()).key);
  } catch (error) {
    const why = error instanceof Refused ? error.message : 'The token could not be checked, as there was no answer.';
    keep(localStorage.getItem(KEY), why);
  }
}
