// One stage, from its data to its result.
import { existsSync } from 'node:fs';
import type { Dataset } from '../../shared/data/desed.js';
import { prepareEngine } from '../../shared/engine/launch.js';
import { InputError } from '../../shared/errors.js';
import { batchSize, type Recipe } from '../../shared/recipe/schema.js';
import type { Job } from '../../shared/training/plan.js';
import type { StageResult } from '../events/types.js';
import { modelPath, type StageContext } from './context.js';
import { prepareData, type PreparedData } from './data.js';
import { finishStage } from './finish.js';
import { stepsIn, stepsPerEpoch } from './planner.js';
import { startOf } from './start.js';
import { Training } from './training.js';

async function unchangedData(context: StageContext, dataset: Dataset, pretrained?: Recipe): Promise<PreparedData> {
  const { record, stage, device, signal, tell } = context;
  const onProgress = (done: number, total: number): void => tell({ type: 'run', state: 'preparing', done, total });
  const data = await prepareData(dataset, stage.recipe, pretrained, { device, onProgress, signal });
  if (stage.progress && stage.dataFingerprint !== data.fingerprint) {
    throw new InputError(
      `the clips or labels in ${record.data} are not those that this run began with; use another --out`,
    );
  }
  stage.dataFingerprint = data.fingerprint;
  return data;
}

/** The first workers to be there decide what the whole run computes on. */
async function hardwareOf({ record, fleet, signal }: StageContext): Promise<Pick<Job, 'threads' | 'device'>> {
  const workers = await fleet.someWorkers(signal);
  const device = (record.device ??= workers.some(({ device }) => device === 'cuda') ? 'cuda' : 'cpu');
  const threads = (record.threads ??= Math.min(...workers.map(({ threads }) => threads)));
  return { threads, device };
}

export async function performStage(context: StageContext, dataset: Dataset): Promise<StageResult> {
  const { record, stage, folder, device, tell } = context;
  const { recipe, result } = stage;
  const { classes, notes } = dataset;
  const step = stage.progress?.step ?? 0;
  const steps = stepsIn(recipe, dataset);
  // The last stage is always scored again, since the test split may have changed.
  if (
    result?.steps === steps &&
    step === steps &&
    stage !== record.stages.at(-1) &&
    existsSync(modelPath(folder, stage))
  ) {
    await unchangedData(context, dataset);
    return result;
  }

  const { pretrained, priorSteps, vectors } = startOf(context);
  const data = await unchangedData(context, dataset, pretrained);
  if (step > steps) {
    throw new InputError(`this run is at step ${step}, past the ${steps} that epochs and maxSteps allow`);
  }
  const pace = { stepsPerEpoch: stepsPerEpoch(recipe, dataset) };
  tell({ type: 'run', state: 'training', step, steps, ...pace, clipsPerStep: batchSize(recipe), notes });
  if (recipe.shards > 1) await prepareEngine(device);
  const job = { recipe, pretrained, classCount: classes.length, ...pace, priorSteps, ...(await hardwareOf(context)) };
  const training = new Training(context, job, data, vectors);
  const { best, ...trained } = await training.trainTo(steps);
  return {
    stage: stage.name,
    steps,
    ...trained,
    ...(await finishStage(context, job, classes, training.validator, best)),
  };
}
