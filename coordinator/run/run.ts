import { readDataset, type Dataset } from '../../shared/data/desed.js';
import type { Stage } from '../../shared/recipe/stages.js';
import type { RunResult, StageResult } from '../events/types.js';
import { MAX_FAILURES } from '../fleet/fleet.js';
import { modelPath, stageContext, type RunContext, type StageContext } from './context.js';
import { stepsPerEpoch } from './planner.js';
import { UpdateFailed } from './sharded.js';
import { performStage } from './stage.js';
import { checkTeacher } from './start.js';

/** One for each stage. Tables are read once, unless the stages differ in the sets that they use. */
export function datasetsFor(root: string, stages: Stage[]): Dataset[] {
  const read = new Map(
    [...new Set(stages.map(({ recipe }) => recipe.realStrong))].map((realStrong) => [
      realStrong,
      readDataset(root, { realStrong }),
    ]),
  );
  return stages.map(({ recipe }) => read.get(recipe.realStrong)!);
}

/** Goes back to the last checkpoint when the update fails, unless it keeps failing there. */
async function withReplays(context: StageContext, dataset: Dataset): Promise<StageResult> {
  const failedAt: (number | undefined)[] = [];
  for (;;) {
    try {
      return await performStage(context, dataset);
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
  const { record, folder } = context;
  const datasets = datasetsFor(record.data, record.stages);
  // Whatever can be refused is refused before the first stage trains.
  record.stages.forEach((stage, index) => {
    stepsPerEpoch(stage.recipe, datasets[index]);
    checkTeacher(context, stage, datasets[index].classes);
  });
  for (const [index, stage] of record.stages.entries()) {
    const own = stageContext(context, stage);
    own.commit({ result: await withReplays(own, datasets[index]) });
  }
  const stages = record.stages.map((stage) => ({ ...stage.result!, model: modelPath(folder, stage) }));
  return { ...record.stages.at(-1)!.result!, threads: record.threads!, device: record.device!, stages };
}
