// One stage, from its starting state to its scored model.
import { join } from 'node:path';
import { batchSize } from '../../shared/recipe/schema.js';
import { writeModel } from '../../shared/storage/model-file.js';
import type { Job } from '../../shared/training/plan.js';
import { networkOf, weightsNames } from '../../shared/training/state.js';
import { mapVectors, pick } from '../../shared/training/vectors.js';
import type { Dataset } from '../../shared/data/desed.js';
import type { EventBody, StageResult } from '../events/types.js';
import { modelPath, MODEL_FILE, type StageContext } from './context.js';
import { prepareData } from './data.js';
import { stepsIn, stepsPerEpoch } from './planner.js';
import { startOf } from './start.js';
import { Training } from './training.js';
import { InputError } from '../../shared/errors.js';
import { prepareEngine } from '../../shared/engine/launch.js';

/** The first workers to be there decide what the whole run computes on. */
async function hardwareOf({ record, fleet, signal }: StageContext): Promise<Pick<Job, 'threads' | 'device'>> {
  const workers = await fleet.someWorkers(signal);
  const device = (record.device ??= workers.some(({ device }) => device === 'cuda') ? 'cuda' : 'cpu');
  const threads = (record.threads ??= Math.min(...workers.map(({ threads }) => threads)));
  return { threads, device };
}

export async function performStage(context: StageContext, dataset: Dataset): Promise<StageResult> {
  const { record, stage, device, signal, tell } = context;
  const { recipe } = stage;
  const { classes, notes } = dataset;
  const { pretrained, priorSteps, vectors } = startOf(context);
  const onProgress = (done: number, total: number): void => tell({ type: 'run', state: 'preparing', done, total });
  const data = await prepareData(dataset, recipe, pretrained, { device, onProgress, signal });
  if (stage.progress && stage.dataFingerprint !== data.fingerprint) {
    throw new InputError(
      `the clips or labels in ${record.data} are not those that this run began with; use another --out`,
    );
  }
  stage.dataFingerprint = data.fingerprint;

  const [step, steps, epochSteps] = [
    stage.progress?.step ?? 0,
    stepsIn(recipe, dataset),
    stepsPerEpoch(recipe, dataset),
  ];
  if (step > steps)
    throw new InputError(`this run is at step ${step}, past the ${steps} that epochs and maxSteps allow`);
  tell({
    type: 'run',
    state: 'training',
    step,
    steps,
    stepsPerEpoch: epochSteps,
    clipsPerStep: batchSize(recipe),
    notes,
  });
  if (recipe.shards > 1) await prepareEngine(device);
  const cast = { recipe, pretrained, classCount: classes.length };
  const job: Job = { ...cast, stepsPerEpoch: epochSteps, priorSteps, ...(await hardwareOf(context)) };
  const training = new Training(context, job, data, vectors);
  const { best, weightsSha256, secondsPerStep } = await training.trainTo(steps);

  const student = await training.validator.finalScore(best, 'student');
  const teacher = recipe.teachers.mean && (await training.validator.finalScore(best, 'teacher'));
  const finals = teacher ? { student, teacher } : { student };
  const use = teacher && teacher.score.tuning.objective > student.score.tuning.objective ? 'teacher' : 'student';
  const postProcessing = mapVectors(finals as Record<string, typeof student>, (final) => final.postProcessing);
  const file = { recipe, classes, use, postProcessing, vectors: pick(best.weights, weightsNames(job)) } as const;
  const paths = [
    modelPath(context.folder, stage),
    ...(stage === record.stages.at(-1) ? [join(context.folder, MODEL_FILE)] : []),
  ];
  for (const path of new Set(paths)) await writeModel(path, file);

  const metrics = weightsNames(job).flatMap((weights): EventBody[] => {
    const { tuning, psds1, psds2 } = finals[weights]!.score;
    return [
      { type: 'metric', step: best.step, split: 'tuning', weights, values: tuning },
      { type: 'metric', step: best.step, split: 'test', weights, values: { psds1, psds2 } },
    ];
  });
  tell(...metrics);
  const network = networkOf(job, 'student');
  return {
    stage: stage.name,
    steps,
    secondsPerStep,
    weightsSha256,
    model: paths.at(-1)!,
    use,
    bestStep: best.step,
    parameters: network.layout.parameterCount,
    macs: network.countMacs(),
    student: student.score,
    teacher: teacher?.score ?? null,
  };
}
