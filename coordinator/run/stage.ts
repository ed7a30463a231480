// One stage, from its data to its result.
import { existsSync } from 'node:fs';
import { prepareEngine } from '../../shared/engine/launch.js';
import { InputError } from '../../shared/errors.js';
import { sha256 } from '../../shared/hash.js';
import { batchSize, type Recipe } from '../../shared/recipe/schema.js';
import { programOf } from '../../shared/training/identity.js';
import type { StageResult } from '../events/types.js';
import { hardwareOf } from '../fleet/hardware.js';
import type { Origin } from '../fleet/work.js';
import { modelPath, type StageContext } from './context.js';
import type { PreparedData } from './data.js';
import { finishStage } from './finish.js';
import { stepsIn, stepsPerEpoch } from './planner.js';
import { startOf } from './start.js';
import { Training } from './training.js';

async function unchangedData(context: StageContext, pretrained?: Recipe): Promise<PreparedData> {
  const { record, stage, device, signal, tell } = context;
  const onProgress = (done: number, total: number): void => tell({ type: 'run', state: 'preparing', done, total });
  const data = await context.data.prepared(stage.recipe, pretrained, { device, onProgress, signal });
  if ((stage.progress || record.shared) && stage.dataFingerprint !== data.fingerprint) {
    throw new InputError(
      `the clips or labels in ${record.data} are not those that this run began with; use another --out`,
    );
  }
  stage.dataFingerprint = data.fingerprint;
  return data;
}

/** The last stage is always scored again, since the test split may have changed. */
async function isDone(context: StageContext): Promise<boolean> {
  const { record, stage } = context;
  if (!stage.result || stage === record.stages.at(-1) || !existsSync(modelPath(context, stage))) return false;
  const steps = stepsIn(stage.recipe, await unchangedData(context));
  return stage.result.steps === steps && stage.progress?.step === steps;
}

export async function performStage(context: StageContext): Promise<StageResult> {
  const { record, stage, owner, fleet, device, prefer, signal } = context;
  if (await isDone(context)) return stage.result!;
  const { recipe } = stage;
  const { pretrained, priorSteps, vectors } = startOf(context);
  const data = await unchangedData(context, pretrained);
  const [step, steps] = [stage.progress?.step ?? 0, stepsIn(recipe, data)];
  if (step > steps) {
    throw new InputError(`this run is at step ${step}, past the ${steps} that epochs and maxSteps allow`);
  }
  const pace = { stepsPerEpoch: stepsPerEpoch(recipe, data) };
  const { classes, notes, fingerprint } = data;
  await context.commit(
    { steps },
    { type: 'run', state: 'training', step, steps, ...pace, clipsPerStep: batchSize(recipe), notes },
  );
  if (recipe.shards > 1) await prepareEngine(device);
  const cast = { recipe, pretrained, classCount: classes.length };
  const program = programOf(cast);
  const hardware = await hardwareOf(fleet, { device: record.device ?? prefer, threads: record.threads }, signal);
  Object.assign(record, hardware);
  const origin: Origin = {
    job: { ...cast, ...pace, priorSteps, ...hardware, program },
    owner,
    stage: `${stage.name} ${record.id}`,
    features: sha256(fingerprint, JSON.stringify(recipe.features)),
  };
  const training = new Training(context, origin, data, vectors);
  const { best, ...trained } = await training.trainTo(steps);
  return {
    stage: stage.name,
    steps,
    ...trained,
    ...(await finishStage(context, origin.job, classes, training.validator, best)),
  };
}
