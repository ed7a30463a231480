import { InputError } from '../../shared/errors.js';
import { noteOn } from '../../shared/metrics/notes.js';
import { type Extras, type Reference, type Score, scoreDetections, scoreFrames } from '../../shared/metrics/score.js';
import { labelsIn } from '../../shared/metrics/truth.js';
import { readScoreFolder } from '../../shared/tables/frame-scores.js';
import { readDurations, readStrongTable } from '../../shared/tables/labels.js';
import { readOperatingPoints } from '../../shared/tables/operating-points.js';
import { extrasOf, type ReportOptions } from './score-report.js';

const UNREAD_FILES = 'Files that are not .tsv or .csv, left out';

export function scoreCommand(
  options: ReportOptions & {
    truth: string;
    durations: string;
    detections?: string;
    scores?: string;
  },
): Score {
  const { detections, scores } = options;
  if ((detections === undefined) === (scores === undefined)) {
    throw new InputError('Give exactly one of --detections and --scores');
  }
  const extras = extrasOf(options);
  const reference = { events: readStrongTable(options.truth), durations: readDurations(options.durations) };
  return scores === undefined
    ? scoreDetectionTables(reference, detections!, extras)
    : scoreScoreTables(reference, scores, extras);
}

function scoreDetectionTables(reference: Reference, path: string, extras: Extras): Score {
  const { points, unreadFiles } = readOperatingPoints(path);
  const score = scoreDetections(reference, points, extras);
  score.notes.push(...noteOn(UNREAD_FILES, unreadFiles));
  return score;
}

function scoreScoreTables(reference: Reference, folder: string, extras: Extras): Score {
  const classes = labelsIn(reference.events.values());
  const { scores, unreadColumns, unreadFiles } = readScoreFolder(folder, reference.events.keys(), classes);
  const score = scoreFrames(reference, classes, scores, { exact: true, medianFrames: 1, ...extras });
  score.notes.push(
    ...noteOn('Score columns that are not classes of the truth, left out', unreadColumns),
    ...noteOn(UNREAD_FILES, unreadFiles),
  );
  return score;
}
