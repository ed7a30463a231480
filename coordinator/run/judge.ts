// What the threads of judging.ts run.
import { intersectionMacroF1, type Reference } from '../../shared/metrics/score.js';
import { DEFAULT_MEDIAN_FRAMES, type PostProcessing } from '../../shared/postprocess/settings.js';
import { tunePostProcessing } from '../../shared/postprocess/tune.js';
import type { FrameScores } from '../../shared/tables/frame-scores.js';
import { scoreBothWays, type TwoScores } from './scoring.js';

export interface Predicted {
  reference: Reference;
  classes: string[];
  scores: Map<string, FrameScores>;
}

export const intersectionF1 = ({ reference, classes, scores }: Predicted): number =>
  intersectionMacroF1(reference, classes, scores, DEFAULT_MEDIAN_FRAMES);

export function tuneAndTest({ tuning, test }: Record<'tuning' | 'test', Predicted>): {
  postProcessing: PostProcessing;
  tuning: { psds1: number; psds2: number };
  test: TwoScores;
} {
  const postProcessing = tunePostProcessing(tuning.reference, tuning.classes, tuning.scores);
  const { psds1, psds2 } = scoreBothWays(tuning.reference, tuning.classes, tuning.scores, undefined);
  return {
    postProcessing,
    tuning: { psds1, psds2 },
    test: scoreBothWays(test.reference, test.classes, test.scores, postProcessing),
  };
}
