// What the threads of judging.ts run.
import type { PsdRoc } from '../../shared/metrics/roc-points.js';
import { scoreFrames, type Reference } from '../../shared/metrics/score.js';
import { DEFAULT_MEDIAN_FRAMES, type PostProcessing } from '../../shared/postprocess/settings.js';
import { tunePostProcessing } from '../../shared/postprocess/tune.js';
import type { FrameScores } from '../../shared/tables/frame-scores.js';
import { scoreBothWays, type TwoScores } from './scoring.js';

export interface Predicted {
  reference: Reference;
  classes: string[];
  scores: Map<string, FrameScores>;
}

export type Figures = Record<'intersectionF1' | 'psds1' | 'psds2', number>;

/** By the papers' post-processing. One pass gives all three, as most of its time goes on the median filter. */
export function figures({ reference, classes, scores }: Predicted): Figures {
  const options = { exact: false, medianFrames: DEFAULT_MEDIAN_FRAMES };
  const { intersectionF1, psds1, psds2 } = scoreFrames(reference, classes, scores, options);
  return { intersectionF1: intersectionF1!.macro, psds1, psds2 };
}

export function tuneAndTest({ tuning, test }: Record<'tuning' | 'test', Predicted>): {
  postProcessing: PostProcessing;
  test: TwoScores;
  roc: PsdRoc;
} {
  const postProcessing = tunePostProcessing(tuning.reference, tuning.classes, tuning.scores);
  const { roc, ...score } = scoreBothWays(test.reference, test.classes, test.scores, postProcessing, false, {
    roc: true,
  });
  delete score.tuned!.roc;
  return { postProcessing, test: score, roc: roc! };
}
