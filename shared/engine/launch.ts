import { tensorflow } from '../native/tensorflow.js';
import type { Method } from '../process/serve.js';
import { Subprocess } from '../process/subprocess.js';
import { engineEnvironment } from './environment.js';

export async function prepareEngine(): Promise<void> {
  await tensorflow.ensure();
}

/** Starts a process in which `openRuntime` works. `prepareEngine` must have run. */
export function launchEngine<Service extends Record<string, Method>>(entry: URL, threads: number): Subprocess<Service> {
  return new Subprocess(entry, engineEnvironment(threads));
}
