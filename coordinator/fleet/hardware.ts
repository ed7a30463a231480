import { once } from 'node:events';
import type { Device } from '../../shared/engine/devices.js';
import type { Job } from '../../shared/training/plan.js';
import type { Fleet } from './fleet.js';

export type Hardware = Pick<Job, 'threads' | 'device'>;

/** What is not `fixed` yet is decided by the first workers to be there, preferring GPUs. */
export async function hardwareOf(fleet: Fleet, fixed: Partial<Hardware>, signal: AbortSignal): Promise<Hardware> {
  if (fixed.device && fixed.threads) return { device: fixed.device, threads: fixed.threads };
  const present = (kind: Device['kind']) => fleet.members.filter(({ device }) => device === kind);
  for (;;) {
    const device = fixed.device ?? (present('cuda').length > 0 ? 'cuda' : 'cpu');
    const offered = present(device).map(({ info }) => info.threads);
    // A GPU's results do not depend on the host's threads, so its stages are shared whatever those are.
    if (offered.length > 0) return { device, threads: fixed.threads ?? (device === 'cuda' ? 1 : Math.min(...offered)) };
    await once(fleet, 'worker', { signal });
  }
}
