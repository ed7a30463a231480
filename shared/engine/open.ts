import { CpuRuntime } from './cpu/runtime.js';
import { PjrtRuntime } from './pjrt/runtime.js';
import type { Runtime } from './runtime.js';

let runtime: Runtime | undefined;

/** This thread's runtime, in a process that `launchEngine` started. */
export function openRuntime(): Runtime {
  const plugin = process.env.SEDFLEET_ENGINE_PLUGIN;
  return (runtime ??= plugin ? new PjrtRuntime(plugin) : new CpuRuntime());
}
