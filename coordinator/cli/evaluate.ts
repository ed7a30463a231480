import { readScoredSet, SETS } from '../../shared/data/desed.js';
import type { DeviceChoice } from '../../shared/engine/devices.js';
import type { WeightsName } from '../../shared/training/state.js';
import { Ensemble } from '../local/predictor.js';
import { referenceOf, scoreBothWays, type TwoScores } from '../run/scoring.js';
import { Display } from './display.js';
import { formatScore } from './score-report.js';

export interface EvaluateOptions {
  data: string;
  split: string;
  device: DeviceChoice;
  exact?: boolean;
  weights?: WeightsName;
}

export async function evaluateCommand(
  models: string[],
  options: EvaluateOptions,
): Promise<TwoScores & { weights: WeightsName }> {
  const ensemble = new Ensemble(models, options.weights);
  const notes: string[] = [];
  const set = readScoredSet(options.data, new Map(Object.entries(SETS)).get(options.split) ?? options.split, notes);
  const display = new Display();
  const { scores, features } = await ensemble
    .predict(set.clips, options.device, display.showFeatures)
    .finally(() => display.close());
  const score = scoreBothWays(
    referenceOf(set, features),
    ensemble.classes,
    scores,
    ensemble.postProcessing,
    options.exact,
  );
  return { ...score, notes: [...notes, ...score.notes], weights: ensemble.weights };
}

export const formatEvaluation = (score: TwoScores): string =>
  [score, ...(score.tuned ? [score.tuned] : [])].map(formatScore).join('\n\n');
