import { CpuRuntime } from './cpu/runtime.js';
import type { Runtime } from './runtime.js';

let runtime: Runtime | undefined;

/** This thread's runtime, in a process that `launchEngine` started. */
export function openRuntime(): Runtime {
  return (runtime ??= new CpuRuntime());
}
