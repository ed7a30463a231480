// Sets a clip's detections beside its truth, class by class, with the model's post-processing and `evaluate`'s rules.
import type { Clip, ScoredSet } from '../../shared/data/dataset.js';
import { referenceOf } from '../../shared/inference/scoring.js';
import { spansAbove, type Track } from '../../shared/metrics/decode.js';
import { filterTrack } from '../../shared/metrics/postprocess/apply.js';
import { labelsIn, truthClip, type TruthClip } from '../../shared/metrics/truth.js';
import { verdictsOf, type Verdicts } from '../../shared/metrics/verdicts.js';
import type { Span } from '../../shared/tables/spans.js';
import type { ClipModel, Prepared } from './clip-model.js';
import type { ScoreFile } from './score-file.js';

/** The model's classes, and then those that only the truth has. A class's index is its place here. */
export const labelsOf = (classes: string[], { clips }: ScoredSet): string[] => [
  ...new Set([...classes, ...labelsIn(clips.map(({ events }) => events))]),
];

export function truthOf(set: ScoredSet, clip: Clip, { features }: Prepared, labels: string[]): TruthClip {
  const { name } = clip;
  const durations = new Map(set.durations.has(name) ? [[name, set.durations.get(name)!]] : []);
  const events = new Map([[name, set.events.get(name)!]]);
  return truthClip(referenceOf({ clips: [clip], events, durations }, features), name, labels);
}

export interface Judged extends Verdicts {
  classIndex: number;
  /** Those in unknown time too. */
  detections: Span[];
  /** The scores that the threshold is applied to, if the model has the class. */
  filtered?: Track;
}

export function* judge(
  model: ClipModel,
  truth: TruthClip,
  scores: { file: ScoreFile; seconds: number },
  labels: string[],
): Generator<Judged> {
  const trackOf = model.tracksOf(scores.file, scores.seconds);
  for (const classIndex of labels.keys()) {
    const settings = model.postProcessing.at(classIndex);
    const filtered = settings && filterTrack(settings, trackOf(classIndex));
    const detections = filtered ? spansAbove(filtered, settings.threshold) : [];
    yield { classIndex, detections, filtered, ...verdictsOf(truth, classIndex, detections) };
  }
}
