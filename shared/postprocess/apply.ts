// Detects and scores with each class's own post-processing.
import { InputError } from '../errors.js';
import { alignFrames, checkFrames } from '../metrics/align.js';
import { type Decoder, spansAbove, trackOf } from '../metrics/decode.js';
import { type FrameOptions, type Reference, type Score, scoreDecoded } from '../metrics/score.js';
import type { FrameScores } from '../tables/frame-scores.js';
import type { SoundEvent } from '../tables/labels.js';
import { filterTrack } from './filter.js';
import type { PostProcessing } from './settings.js';

/** One recording's events, by onset. */
export function detectWith(settings: PostProcessing, classes: string[], frames: FrameScores): SoundEvent[] {
  checkFrames('The recording', frames, classes);
  return decodersOf(settings, classes)
    .flatMap(({ filter, threshold }, column) => {
      const spans = spansAbove(filter(trackOf(frames, column, classes.length)), threshold);
      return spans.map((span) => ({ label: classes[column], ...span }));
    })
    .sort((a, b) => a.onset - b.onset);
}

/** PSDS sweeps every threshold over the filtered scores, so only the F1s depend on the stored thresholds. */
export function scoreWith(
  settings: PostProcessing,
  reference: Reference,
  classes: string[],
  scores: Map<string, FrameScores>,
  options: FrameOptions,
): Score {
  const decoding = {
    decoders: decodersOf(settings, classes),
    filterDescription: 'post-processing tuned for each class',
    f1OperatingPoint: "each class's tuned threshold",
  };
  return scoreDecoded(alignFrames(reference, classes, scores), decoding, options);
}

function decodersOf(settings: PostProcessing, classes: string[]): Decoder[] {
  if (settings.length !== classes.length) {
    throw new InputError(`The post-processing is for ${settings.length} classes, but there are ${classes.length}`);
  }
  return settings.map((entry) => ({ filter: (track) => filterTrack(entry, track), threshold: entry.threshold }));
}
