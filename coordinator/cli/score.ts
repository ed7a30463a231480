import { InputError } from '../../shared/errors.js';
import { alignTracks } from '../../shared/metrics/align.js';
import { ColumnStore } from '../../shared/metrics/column-store.js';
import { noteOn } from '../../shared/metrics/notes.js';
import {
  type Extras,
  type Reference,
  type Score,
  medianDecoding,
  scoreDecoded,
  scoreDetections,
} from '../../shared/metrics/score.js';
import { labelsIn } from '../../shared/metrics/truth.js';
import { visitScoreFolder } from '../../shared/tables/frame-scores.js';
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
  const store = new ColumnStore(classes.length);
  try {
    const unread = visitScoreFolder(folder, reference.events.keys(), classes, (name, frames) =>
      store.add(name, frames),
    );
    const aligned = alignTracks(reference, classes, store.clips, (column, names) => store.tracksOf(column, names));
    const score = scoreDecoded(aligned, medianDecoding(classes, 1), { exact: true, ...extras });
    score.notes.push(
      ...noteOn('Score columns that are not classes of the truth, left out', unread.unreadColumns),
      ...noteOn(UNREAD_FILES, unread.unreadFiles),
    );
    return score;
  } finally {
    store.close();
  }
}
