// The PSD-ROC as data for a chart.
import type { FrameScores } from '../tables/frame-scores.js';
import type { PsdRoc } from './roc-points.js';
import { scoreFrames, type Reference } from './score.js';

export type { PsdRoc, RocPoints, ScenarioRoc } from './roc-points.js';

/** Takes what `scoreFrames` takes. To get the figures from the same pass, give that `roc: true` instead. */
export function psdRoc(
  reference: Reference,
  classes: string[],
  scores: Map<string, FrameScores>,
  options: { exact: boolean; medianFrames: number },
): PsdRoc {
  return scoreFrames(reference, classes, scores, { ...options, roc: true }).roc!;
}
