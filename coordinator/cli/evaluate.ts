import { readScoredSet, SETS } from '../../shared/data/desed.js';
import type { Engines } from '../../shared/detection/engines.js';
import type { Ensemble } from '../../shared/detection/ensemble.js';
import { openEnsemble, type LoadOptions } from '../../shared/detection/load.js';
import type { WeightsName } from '../../shared/training/state.js';
import { predictLocally } from '../local/predictor.js';
import { referenceOf, scoreBothWays, type TwoScores } from '../run/scoring.js';
import { Display } from './display.js';
import { extrasOf, formatScore, withPicture, type ReportOptions } from './score-report.js';

export interface EvaluateOptions extends LoadOptions, ReportOptions {
  data: string;
  split: string;
  exact?: boolean;
}

export async function evaluateCommand(
  models: string[],
  options: EvaluateOptions,
): Promise<TwoScores & { weights: WeightsName }> {
  const { ensemble, engines } = await openEnsemble(models, options);
  try {
    return await withPicture(await evaluate(ensemble, engines, options), options);
  } finally {
    engines.close();
  }
}

async function evaluate(ensemble: Ensemble, engines: Engines, options: EvaluateOptions) {
  const extras = extrasOf(options);
  const notes: string[] = [];
  const set = readScoredSet(options.data, new Map(Object.entries(SETS)).get(options.split) ?? options.split, notes);
  const display = new Display();
  const { scores, features } = await predictLocally(ensemble, engines, set.clips, {
    onProgress: display.showFeatures,
  }).finally(() => display.close());
  const score = scoreBothWays(
    referenceOf(set, features),
    ensemble.classes,
    scores,
    ensemble.postProcessing,
    options.exact,
    extras,
  );
  return { ...score, notes: [...notes, ...score.notes], weights: ensemble.weights };
}

export const formatEvaluation = (score: TwoScores): string =>
  [score, ...(score.tuned ? [score.tuned] : [])].map(formatScore).join('\n\n');
