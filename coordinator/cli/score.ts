import { InputError } from '../../shared/errors.js';
import { noteOn } from '../../shared/metrics/notes.js';
import { type Reference, type Score, scoreDetections, scoreFrames } from '../../shared/metrics/score.js';
import { labelsIn } from '../../shared/metrics/truth.js';
import { readScoreFolder } from '../../shared/tables/frame-scores.js';
import { readDurations, readStrongTable } from '../../shared/tables/labels.js';
import { readOperatingPoints } from '../../shared/tables/operating-points.js';

const UNREAD_FILES = 'Files that are not .tsv or .csv, left out';

export function scoreCommand(options: {
  truth: string;
  durations: string;
  detections?: string;
  scores?: string;
}): Score {
  const { detections, scores } = options;
  if ((detections === undefined) === (scores === undefined)) {
    throw new InputError('Give exactly one of --detections and --scores');
  }
  const reference = { events: readStrongTable(options.truth), durations: readDurations(options.durations) };
  return scores === undefined ? scoreDetectionTables(reference, detections!) : scoreScoreTables(reference, scores);
}

function scoreDetectionTables(reference: Reference, path: string): Score {
  const { points, unreadFiles } = readOperatingPoints(path);
  const score = scoreDetections(reference, points);
  score.notes.push(...noteOn(UNREAD_FILES, unreadFiles));
  return score;
}

function scoreScoreTables(reference: Reference, folder: string): Score {
  const classes = labelsIn(reference.events.values());
  const { scores, unreadColumns, unreadFiles } = readScoreFolder(folder, reference.events.keys(), classes);
  const score = scoreFrames(reference, classes, scores, { exact: true, medianFrames: 1 });
  score.notes.push(
    ...noteOn('Score columns that are not classes of the truth, left out', unreadColumns),
    ...noteOn(UNREAD_FILES, unreadFiles),
  );
  return score;
}
