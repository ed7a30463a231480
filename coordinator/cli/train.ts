import { InputError } from '../../shared/errors.js';
import { stopSignal } from '../../shared/process/signals.js';
import { parseAssignment, type Assignment } from '../../shared/recipe/layers.js';
import { readRecipe } from '../../shared/recipe/load.js';
import type { Client } from '../client.js';
import type { Cursor } from '../conductor.js';
import type { RunResult } from '../events/types.js';
import { submissionOf, train, withClient, type SubmitOptions } from '../submit.js';
import { Display } from './display.js';
import type { SweepDisplay } from './sweep-display.js';

export interface TrainOptions extends SubmitOptions {
  set?: string[];
  shards?: number;
}

export const assignmentsOf = ({ set = [], shards }: TrainOptions): Assignment[] =>
  [...set, ...(shards ? [`shards=${shards}`] : [])].map(parseAssignment);

/** Ctrl-C stops local work with a checkpoint. Work on a coordinator goes on, so there it just ends the command. */
export function shown<Result>(
  display: Display | SweepDisplay,
  options: TrainOptions,
  work: (options: SubmitOptions) => Promise<Result>,
): Promise<Result> {
  const signal = options.coordinator === undefined ? stopSignal() : undefined;
  return work({
    dashboard: true,
    ...options,
    signal,
    log: display.log,
    onEvent: (event) => display.show(event),
  }).finally(() => display.close());
}

export async function detached(
  { coordinator, ...options }: TrainOptions,
  submit: (client: Client) => Promise<Cursor>,
): Promise<{ id: string }> {
  if (coordinator === undefined) {
    throw new InputError('--detach needs --coordinator, as local work ends with its command');
  }
  return { id: (await withClient({ ...options, coordinator }, submit)).run };
}

const settingsOf = (name: string, options: TrainOptions) => ({ recipe: readRecipe(name), set: assignmentsOf(options) });

export async function trainCommand(name: string, options: TrainOptions): Promise<RunResult> {
  const settings = settingsOf(name, options);
  return shown(new Display(), options, (all) => train(settings, all));
}

export const detachedTrainCommand = (name: string, options: TrainOptions): Promise<{ id: string }> =>
  detached(options, (client) => client.submitRun(submissionOf(settingsOf(name, options), options)));
