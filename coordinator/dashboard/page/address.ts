// The view is in the address's fragment, so that it outlives a reload and can be copied, and the back button works.
import { useWindowEvent } from './hooks.js';

/** `job` is a run's or a sweep's id, or `workers`. Each view adds names of its own. */
export type Route = Record<string, string | undefined>;

export const currentRoute = (): Route => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export const linkTo = (route: Route): string =>
  `#${new URLSearchParams(Object.entries(route).filter((entry): entry is [string, string] => Boolean(entry[1])))}`;

/** To another place within the same job, with the other names as they are. */
export const linkWith = (changes: Route): string => linkTo({ ...currentRoute(), ...changes });

/** Changes some names, or drops those given as undefined. Only a `step` is one that the back button undoes. */
export function setRoute(changes: Route, { step = false } = {}): void {
  history[step ? 'pushState' : 'replaceState'](null, '', linkWith(changes));
  dispatchEvent(new Event('hashchange'));
}

export function useRoute(): Route {
  useWindowEvent('hashchange');
  return currentRoute();
}
