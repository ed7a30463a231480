import { Network } from '../../shared/models/network.js';
import type { Stage } from '../../shared/recipe/stages.js';
import type { RunResult, StageResult } from '../events/types.js';
import { MAX_FAILURES } from '../fleet/blame.js';
import { modelPath, stageContext, type RunContext, type StageContext } from './context.js';
import type { DataSource } from './data-source.js';
import { stepsPerEpoch } from './planner.js';
import { UpdateFailed } from './sharded.js';
import { performStage } from './stage.js';
import { checkTeacher } from './start.js';

/** Whatever can be refused is refused before the first stage trains. */
export function checkFit(stages: Stage[], data: DataSource): void {
  for (const stage of stages) {
    const dataset = data.dataset(stage.recipe);
    stepsPerEpoch(stage.recipe, dataset);
    // A user's own model may be missing here, or refuse its settings.
    Network.of(stage.recipe, dataset.classes.length);
    checkTeacher(stages, stage, dataset.classes);
  }
}

/** Goes back to the last checkpoint when the update fails, unless it keeps failing there. */
async function withReplays(context: StageContext): Promise<StageResult> {
  const failedAt: (number | undefined)[] = [];
  for (;;) {
    try {
      return await context.patiently(() => performStage(context));
    } catch (error) {
      const step = context.stage.progress?.step;
      failedAt.push(step);
      if (!(error instanceof UpdateFailed) || failedAt.filter((at) => at === step).length >= MAX_FAILURES) throw error;
      const { kind, name } = context.device;
      context.tell({
        type: 'worker',
        name: 'coordinator',
        device: kind,
        hardware: name,
        threads: context.record.threads!,
        state: 'failed',
        reason: error.message,
      });
    }
  }
}

/** Trains the stages in order, from wherever the run had got to. */
export async function performRun(context: RunContext): Promise<RunResult> {
  const { record, data } = context;
  const own = record.shared ? record.stages.slice(-1) : record.stages;
  if (!record.shared) checkFit(own, data);
  for (const stage of own) {
    const inStage = stageContext(context, stage);
    await inStage.commit({ result: await withReplays(inStage) });
  }
  const stages = own.map((stage) => ({ ...stage.result!, model: modelPath(context, stage) }));
  return { ...own.at(-1)!.result!, threads: record.threads!, device: record.device!, stages };
}
