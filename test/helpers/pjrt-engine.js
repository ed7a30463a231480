import { launchEngine } from '../../dist/shared/engine/launch.js';

export const CHILD = new URL('pjrt-process.js', import.meta.url);
export const GPU = { kind: 'cuda', name: 'Test GPU', id: '0' };

/** Launches pjrt-process.js as a process with these variables would, and closes it when the test ends. */
export function launchWith(t, variables, device = GPU) {
  const { env } = process;
  process.env = { ...env, ...variables };
  try {
    const engine = launchEngine(CHILD, device, 1);
    t.teardown(() => engine.close());
    return engine;
  } finally {
    process.env = env;
  }
}
