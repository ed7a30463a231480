/** Aborts at SIGINT or SIGTERM, or when a parent that holds a channel to this process ends. A second signal kills. */
export function stopSignal(): AbortSignal {
  const controller = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM', 'disconnect']) process.once(name, () => controller.abort());
  // The parent may have ended while this process was loading.
  if (process.send && !process.connected) controller.abort();
  return controller.signal;
}
