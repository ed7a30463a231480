import type { DeviceChoice } from '../../shared/engine/devices.js';
import { ExplainedError, InputError } from '../../shared/errors.js';
import { stopSignal } from '../../shared/process/signals.js';
import { loadStages } from '../../shared/recipe/load.js';
import type { Stage } from '../../shared/recipe/stages.js';
import { readToken } from '../../shared/rpc/token.js';
import type { RunEvent, RunResult } from '../events/types.js';
import { Display } from './display.js';

export interface TrainOptions {
  data: string;
  out: string;
  device: DeviceChoice;
  set?: string[];
  shards?: number;
  workers?: number;
  threads?: number;
  nats?: string;
  coordinator?: string;
  tokenFile?: string;
}

async function eventsOf(stages: Stage[], options: TrainOptions, log: Display['log']): Promise<AsyncIterable<RunEvent>> {
  const { coordinator: address, data, out, threads } = options;
  if (address === undefined) {
    const { trainLocally } = await import('../local/train.js');
    return trainLocally(stages, { ...options, signal: stopSignal(), log });
  }
  const { trainRemotely } = await import('../remote.js');
  const endpoint = { address, token: readToken(options.tokenFile) };
  return trainRemotely({ stages: JSON.stringify(stages), data, out, threads }, endpoint, log);
}

export async function trainCommand(name: string, options: TrainOptions): Promise<RunResult> {
  const stages = loadStages(name, [...(options.set ?? []), ...(options.shards ? [`shards=${options.shards}`] : [])]);
  const display = new Display();
  let last: RunEvent | undefined;
  try {
    for await (last of await eventsOf(stages, options, display.log)) display.show(last);
  } finally {
    display.close();
  }
  if (last?.type === 'run' && last.state === 'finished') return last.result;
  if (last?.type === 'run' && last.state === 'failed') {
    throw new (last.badInput ? InputError : ExplainedError)(last.error);
  }
  throw new ExplainedError('stopped; the same command again resumes the run');
}
