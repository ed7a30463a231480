// The process in which workers train and score, and in which a coordinator updates a sharded run.
import { openRuntime } from '../engine/open.js';
import { selfTest } from '../engine/self-test.js';
import { serve } from '../process/serve.js';
import { EngineHost } from './engine-host.js';
import type { Excerpt, Job, StepPlan, StepReport } from './plan.js';
import { changingModelNames, changingNames } from './state.js';
import type { Vectors } from './vectors.js';

let opened: EngineHost | undefined;
/** Within a call, so that a device that fails to open is reported as that call's error. */
const host = (): EngineHost => (opened ??= new EngineHost());

function timed<Result>(compute: () => Result): { result: Result; seconds: number } {
  const started = performance.now();
  return { result: compute(), seconds: (performance.now() - started) / 1000 };
}

const service = {
  selfTest: () => selfTest(openRuntime()),
  hold: (vectors: Vectors) => host().hold(vectors),
  contribution: ({ job, plan }: { job: Job; plan: StepPlan }) => timed(() => host().contribution(job, plan)),
  update: ({ job, step, contributions }: { job: Job; step: number; contributions: string[] }) => ({
    losses: timed(() => host().update(job, step, contributions)),
    weights: host().read(changingModelNames(job)),
  }),
  lease: (
    { job, plans }: { job: Job; plans: StepPlan[] },
    report: (steps: StepReport[]) => void,
    signal: AbortSignal,
  ) => host().lease(job, plans, report, signal),
  predict: ({ job, weights, excerpts }: { job: Job; weights: string; excerpts: Excerpt[] }) =>
    host().predict(job, weights, excerpts),
  readState: (job: Job) => host().read(changingNames(job)),
};

export type EngineService = typeof service;
serve(service);
