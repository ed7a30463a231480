/** The host of HOST or HOST:PORT, as a browser writes it. */
export const hostnameOf = (authority: string): string | undefined =>
  /^[\w.:[\]-]+$/.test(authority) ? URL.parse(`http://${authority}`)?.hostname : undefined;

export const isLoopback = (hostname: string): boolean => /^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname);
