import { ExplainedError, InputError } from '../../shared/errors.js';
import { stopSignal } from '../../shared/process/signals.js';
import { loadRecipe } from '../../shared/recipe/load.js';
import type { Recipe } from '../../shared/recipe/schema.js';
import { readToken } from '../../shared/rpc/token.js';
import type { RunEvent, RunResult } from '../events/types.js';
import { Display } from './display.js';

export interface TrainOptions {
  data: string;
  out: string;
  set?: string[];
  shards?: number;
  workers?: number;
  threads?: number;
  nats?: string;
  coordinator?: string;
  tokenFile?: string;
}

async function eventsOf(recipe: Recipe, options: TrainOptions, log: Display['log']): Promise<AsyncIterable<RunEvent>> {
  const { coordinator: address, data, out, threads } = options;
  if (address === undefined) {
    const { trainLocally } = await import('../local/train.js');
    return trainLocally(recipe, { ...options, signal: stopSignal(), log });
  }
  const { trainRemotely } = await import('../remote.js');
  const endpoint = { address, token: readToken(options.tokenFile) };
  return trainRemotely({ recipe: JSON.stringify(recipe), data, out, threads }, endpoint, log);
}

export async function trainCommand(name: string, options: TrainOptions): Promise<RunResult> {
  const recipe = loadRecipe(name, [...(options.set ?? []), ...(options.shards ? [`shards=${options.shards}`] : [])]);
  const display = new Display();
  let last: RunEvent | undefined;
  try {
    for await (last of await eventsOf(recipe, options, display.log)) display.show(last);
  } finally {
    display.close();
  }
  if (last?.type === 'run' && last.state === 'finished') return last.result;
  if (last?.type === 'run' && last.state === 'failed')
    throw new (last.badInput ? InputError : ExplainedError)(last.error);
  throw new ExplainedError('stopped; the same command again resumes the run');
}

export function formatResult(result: RunResult): string {
  const { steps, secondsPerStep, student, use, bestStep } = result;
  const rows = (['student', 'teacher'] as const).map((name) => {
    const { psds1, psds2, tuning } = result[name];
    return `${name}  ${[psds1, psds2, tuning.psds1, tuning.psds2].map((value) => value.toFixed(4).padStart(12)).join('  ')}`;
  });
  return [
    `Trained ${steps} steps at ${secondsPerStep.toFixed(3)} s a step. Weights: ${result.weightsSha256}`,
    `Scores at step ${bestStep}, on ${student.clips} of ${student.listedClips} test clips (${student.convention}):`,
    `           test PSDS1    test PSDS2  tuning PSDS1  tuning PSDS2`,
    ...rows,
    `Model: ${result.model} (uses the ${use})`,
  ].join('\n');
}
