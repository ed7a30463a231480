// The view is in the address's fragment, so that it can be bookmarked and the back button works.
export interface Route {
  /** A run's or a sweep's id, or `workers`. */
  work?: string;
  tab?: string;
  trial?: string;
  token?: string;
}

export const currentRoute = (): Route => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export const linkTo = (route: Route): string =>
  `#${new URLSearchParams(Object.entries(route).filter(([, value]) => value !== undefined))}`;
