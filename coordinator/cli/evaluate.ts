import { readScoredSet } from '../../shared/data/dataset.js';
import type { Engines } from '../../shared/detection/engines.js';
import type { Ensemble } from '../../shared/detection/ensemble.js';
import { openEnsemble, type LoadOptions } from '../../shared/detection/load.js';
import { InputError } from '../../shared/errors.js';
import { noteOn } from '../../shared/metrics/notes.js';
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
  const set = readScoredSet(options.data, options.split, notes);
  const unreadable = new Set<string>();
  const display = new Display();
  const { scores, features } = await predictLocally(ensemble, engines, set.clips, {
    onProgress: display.showFeatures,
    onUnreadable: (_, message) => unreadable.add(message),
  }).finally(() => display.close());
  notes.push(...noteOn('Unreadable clips, left out', unreadable));
  if (scores.size === 0) throw new InputError(notes.join('\n'));
  const score = scoreBothWays(
    referenceOf({ ...set, clips: set.clips.filter(({ name }) => scores.has(name)) }, features),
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
