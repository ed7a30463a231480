// Asks the server. The browser keeps only the viewing key, and never the token that it was got with.
const KEY = 'sedfleet.key';

export const isSignedIn = (): boolean => localStorage.getItem(KEY) !== null;

function keep(key: string | null): void {
  if (key === null) localStorage.removeItem(KEY);
  else localStorage.setItem(KEY, key);
  dispatchEvent(new Event('session'));
}

export const signOut = (): void => keep(null);

export async function ask(path: string, init: RequestInit = {}, secret = localStorage.getItem(KEY)): Promise<Response> {
  const headers = { ...init.headers, Authorization: `Bearer ${secret}` };
  const response = await fetch(`api/${path}`, { ...init, headers });
  if (response.status === 401) {
    if (secret === localStorage.getItem(KEY)) signOut();
    throw new Error("That is not the clients' token.");
  }
  if (response.ok || response.status === 304) return response;
  throw new Error((await response.json().catch(() => ({}))).error ?? `status ${response.status}`);
}

export async function signIn(token: string): Promise<void> {
  keep((await (await ask('key', {}, token.trim().replace(/[^!-~]/g, '?'))).json()).key);
}
