// Turns a stage's best weights into its scores and its model file.
import { join } from 'node:path';
import { writeModel } from '../../shared/storage/model-file.js';
import type { Job } from '../../shared/training/plan.js';
import { networkOf, weightsNames } from '../../shared/training/state.js';
import { pick } from '../../shared/training/vectors.js';
import type { StageResult } from '../events/types.js';
import { MODEL_FILE, modelPath, stageFolder, type StageContext } from './context.js';
import { writeRoc } from './roc-file.js';
import type { Candidate, Validator } from './validator.js';

export type Outcome = Omit<StageResult, 'stage' | 'steps' | 'secondsPerStep' | 'weightsSha256'>;

export async function finishStage(
  context: StageContext,
  job: Job,
  classes: string[],
  validator: Validator,
  best: Candidate,
): Promise<Outcome> {
  const { record, stage, store, tell, patiently } = context;
  const { recipe } = job;

  const finals = await Promise.all(weightsNames(job).map((weights) => validator.finalScore(best, weights)));
  finals.forEach(({ score: { tuning, psds1, psds2 } }, index) => {
    const metric = { type: 'metric', step: best.step, weights: weightsNames(job)[index] } as const;
    tell({ ...metric, split: 'tuning', values: tuning }, { ...metric, split: 'test', values: { psds1, psds2 } });
  });
  const [student, teacher] = [finals[0], finals.at(1)];
  const use = teacher && teacher.score.tuning.objective > student.score.tuning.objective ? 'teacher' : 'student';
  const postProcessing = { student: student.postProcessing, teacher: teacher?.postProcessing };
  const model =
    stage === record.stages.at(-1) ? join(store.root, record.folder, MODEL_FILE) : modelPath(context, stage);
  const vectors = pick(best.weights, weightsNames(job));
  for (const path of new Set([modelPath(context, stage), model])) {
    await patiently(() => writeModel(path, { recipe, classes, use, postProcessing, vectors }));
  }
  await patiently(() => writeRoc(stageFolder(context, stage), (use === 'teacher' ? teacher! : student).roc));
  const network = networkOf(job, 'student');
  return {
    model,
    use,
    bestStep: best.step,
    parameters: network.layout.parameterCount,
    macs: network.countMacs(),
    student: student.score,
    teacher: teacher?.score ?? null,
  };
}
