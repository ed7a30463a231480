import type { Device } from '../engine/devices.js';
import { launchEngine } from '../engine/launch.js';
import type { Subprocess } from '../process/subprocess.js';
import type { EngineService } from './engine-process.js';

export type Engine = Subprocess<EngineService>;

export const startEngine = (device: Device, threads: number): Engine =>
  launchEngine(new URL('engine-process.js', import.meta.url), device, threads);
