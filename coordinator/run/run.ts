// A run from its data folder to its model file.
import { join } from 'node:path';
import { readDataset } from '../../shared/data/desed.js';
import { prepareEngine } from '../../shared/engine/launch.js';
import { InputError } from '../../shared/errors.js';
import { Network } from '../../shared/models/network.js';
import { batchSize } from '../../shared/recipe/schema.js';
import { writeModel } from '../../shared/storage/model-file.js';
import type { Job } from '../../shared/training/plan.js';
import { weightsOf } from '../../shared/training/state.js';
import type { EventBody, RunResult } from '../events/types.js';
import { prepareData, type PreparedData } from './data.js';
import { stepsPerEpoch } from './planner.js';
import { Training, type RunContext } from './training.js';

export const MODEL_FILE = 'model.safetensors';

async function prepare({ record, store, signal }: RunContext): Promise<{ data: PreparedData; epochSteps: number }> {
  const dataset = readDataset(record.data);
  const epochSteps = stepsPerEpoch(record.recipe, dataset);
  const data = await prepareData(dataset, record.recipe.features, {
    onProgress: (done, total) => store.append(record.id, { type: 'run', state: 'preparing', done, total }),
    signal,
  });
  if (record.progress && record.dataFingerprint !== data.fingerprint) {
    throw new InputError(
      `the clips or labels in ${record.data} are not those that this run began with; use another --out`,
    );
  }
  record.dataFingerprint = data.fingerprint;
  return { data, epochSteps };
}

async function trainAndScore(context: RunContext, job: Job, data: PreparedData, steps: number): Promise<RunResult> {
  const { record, folder, store } = context;
  const training = new Training(context, job, data);
  const { best, weightsSha256, secondsPerStep } = await training.trainTo(steps);
  const student = await training.validator.finalScore(best, 'student');
  const teacher = await training.validator.finalScore(best, 'teacher');
  const use = teacher.tuning.objective > student.tuning.objective ? 'teacher' : 'student';
  const model = join(folder, MODEL_FILE);
  await writeModel(model, { recipe: job.recipe, classes: data.classes, use, vectors: weightsOf(best.weights) });
  const metrics = (['student', 'teacher'] as const).flatMap((weights): EventBody[] => {
    const { tuning, psds1, psds2 } = { student, teacher }[weights];
    return [
      { type: 'metric', step: best.step, split: 'tuning', weights, values: tuning },
      { type: 'metric', step: best.step, split: 'test', weights, values: { psds1, psds2 } },
    ];
  });
  store.append(record.id, ...metrics);
  return {
    steps,
    secondsPerStep,
    weightsSha256,
    model,
    use,
    bestStep: best.step,
    parameters: Network.of(job.recipe, job.classCount).layout.parameterCount,
    threads: job.threads,
    device: job.device,
    student,
    teacher,
  };
}

export async function performRun(context: RunContext): Promise<RunResult> {
  const { record, store, fleet, signal } = context;
  const { recipe } = record;
  const { data, epochSteps } = await prepare(context);
  const steps = Math.min(recipe.epochs * epochSteps, recipe.maxSteps ?? Infinity);
  const step = record.progress?.step ?? 0;
  if (step > steps)
    throw new InputError(`this run is at step ${step}, past the ${steps} that epochs and maxSteps allow`);
  const { notes } = data;
  const clipsPerStep = batchSize(recipe);
  store.append(record.id, {
    type: 'run',
    state: 'training',
    step,
    steps,
    stepsPerEpoch: epochSteps,
    clipsPerStep,
    notes,
  });

  if (recipe.shards > 1) await prepareEngine();
  const workers = await fleet.someWorkers(signal);
  record.threads ??= Math.min(...workers.map(({ threads }) => threads));
  record.device ??= workers[0].device;
  const job = {
    recipe,
    classCount: data.classes.length,
    stepsPerEpoch: epochSteps,
    threads: record.threads,
    device: record.device,
  };
  return trainAndScore(context, job, data, steps);
}
