import { tensorflow } from '../native/tensorflow.js';
import type { Method } from '../process/serve.js';
import { Subprocess } from '../process/subprocess.js';
import { programCacheEnvironment } from './cpu/program-cache.js';
import type { Device } from './devices.js';
import { engineEnvironment } from './environment.js';
import { ensurePlugin, gpuEnvironment } from './pjrt/environment.js';

/** Installs what this device needs, and nothing else. */
export async function prepareEngine(device: Device): Promise<void> {
  await (device.kind === 'cuda' ? ensurePlugin() : tensorflow.ensure());
}

/** Starts a process in which `openRuntime` gives this device. `prepareEngine` must have run. */
export function launchEngine<Service extends Record<string, Method>>(
  entry: URL,
  device: Device,
  threads: number,
): Subprocess<Service> {
  if (device.kind === 'cuda') return new Subprocess(entry, gpuEnvironment(device));
  const settings = engineEnvironment(threads);
  return new Subprocess(entry, { ...settings, ...programCacheEnvironment(settings) });
}
