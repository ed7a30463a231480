import { availableParallelism } from 'node:os';
import { readScoredSet, SETS } from '../../shared/data/desed.js';
import { prepareEngine } from '../../shared/engine/launch.js';
import { InputError } from '../../shared/errors.js';
import { prepareFeatures } from '../../shared/features/prepare.js';
import { scoreFrames, type Score } from '../../shared/metrics/score.js';
import { readModel, type WeightsName } from '../../shared/storage/model-file.js';
import { startEngine } from '../../shared/training/engine.js';
import { MEDIAN_FRAMES, predictClips, referenceOf, type Predict } from '../run/scoring.js';
import { Display } from './display.js';

export interface EvaluateOptions {
  data: string;
  split: string;
  exact?: boolean;
  weights?: WeightsName;
}

export async function evaluateCommand(
  path: string,
  options: EvaluateOptions,
): Promise<Score & { weights: WeightsName }> {
  const { recipe, classes, use, vectors } = readModel(path);
  const weights = options.weights ?? use;
  if (!vectors[weights]) throw new InputError(`${path} holds no ${weights}`);
  const notes: string[] = [];
  const set = readScoredSet(options.data, new Map(Object.entries(SETS)).get(options.split) ?? options.split, notes);
  await prepareEngine();
  const job = { recipe, classCount: classes.length, stepsPerEpoch: 1, threads: availableParallelism(), device: 'cpu' };
  const engine = startEngine(job.threads);
  const display = new Display();
  try {
    const paths = set.clips.map((clip) => clip.path);
    const features = await prepareFeatures(paths, recipe.features, { onProgress: display.showFeatures });
    await engine.call('hold', { [weights]: vectors[weights] });
    const predict: Predict = (excerpts) => engine.call('predict', { job, weights, excerpts });
    const scores = await predictClips({ recipe, classes, features, predict }, set.clips);
    const score = scoreFrames(referenceOf(set, features), classes, scores, {
      exact: Boolean(options.exact),
      medianFrames: MEDIAN_FRAMES,
    });
    return { ...score, notes: [...notes, ...score.notes], weights };
  } finally {
    display.close();
    engine.close();
  }
}
