import type { RunResult } from '../../coordinator/events/types.js';
import type { RunSettings } from '../../coordinator/requests.js';
import { withSource } from '../../coordinator/source.js';
import type { Status, SweepReport } from '../../coordinator/status/types.js';
import * as work from '../../coordinator/submit.js';
import { readSweep, type SweepSettings } from '../../coordinator/sweep/spec.js';
import { InputError } from '../../shared/errors.js';
import { readRecipe } from '../../shared/recipe/load.js';
import type { Access } from '../../shared/rpc/endpoint.js';

export { fetchCommand as fetchResults } from '../../coordinator/cli/steer.js';
export { watchWork as watch } from '../../coordinator/events/watch.js';

export interface WorkOptions extends work.SubmitOptions {
  /** Recipe fields by their dotted names, as `--set` takes them. */
  set?: Record<string, unknown>;
}

/** JSON would send an undefined value as null, which removes the field. */
const assignmentsOf = ({ set = {} }: WorkOptions) => Object.entries(set).filter(([, value]) => value !== undefined);

const runOf = (recipe: string, options: WorkOptions): RunSettings => ({
  recipe: readRecipe(recipe),
  set: assignmentsOf(options),
});
const sweepOf = (file: string, options: WorkOptions): SweepSettings => readSweep(file, assignmentsOf(options));

/** Trains a built-in recipe or a YAML file to its end, on this machine unless there is a `coordinator`. */
export const train = async (recipe: string, options: WorkOptions): Promise<RunResult> =>
  work.train(runOf(recipe, options), options);

/** The same for a sweep. */
export const sweep = async (file: string, options: WorkOptions): Promise<SweepReport> =>
  work.sweep(sweepOf(file, options), options);

/** Hands work to a coordinator without waiting for it, and gives its id. */
export async function submit(
  what: { recipe: string } | { sweep: string },
  options: Pick<WorkOptions, 'data' | 'out' | 'set' | 'threads'> & Access,
): Promise<string> {
  if (!options.coordinator) throw new InputError('submit needs a coordinator; train and sweep work on this machine');
  const { run } = await work.withClient(options, async (client) =>
    'sweep' in what
      ? client.submitSweep(work.submissionOf(sweepOf(what.sweep, options), options))
      : client.submitRun(work.submissionOf(runOf(what.recipe, options), options)),
  );
  return run;
}

/** `target` is a folder; or with a `coordinator`, an id or a folder within its own. */
export const status = (target: string, access: Partial<Access> = {}): Promise<Status> =>
  withSource(target, access, ({ source, name }) => source.status(name));
