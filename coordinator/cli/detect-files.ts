import { open } from 'node:fs/promises';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { print } from '../../shared/cli.js';
import type { Detection, Detector } from '../../shared/detection/load.js';
import { findRecordings, type Recording } from '../../shared/detection/recordings.js';
import { InputError } from '../../shared/errors.js';
import { writeWhole } from '../../shared/storage/files.js';
import { formatAudacityLabels } from '../../shared/tables/audacity.js';
import { scoreTableParts } from '../../shared/tables/frame-scores.js';
import { formatStrongTable, type SoundEvent } from '../../shared/tables/labels.js';
import { printable } from '../../shared/text.js';
import { Display } from './display.js';
import { formatDuration } from './format.js';

/** More than the engines' backlog, so that short files keep them busy. */
const FILES_AT_ONCE = 512;

/** Each of the three is a folder. */
export interface Outputs {
  scores?: string;
  labels?: string;
  pictures?: string;
}

export type FileResult = { filename: string; path: string } & (
  { seconds: number; events: SoundEvent[] } | { error: string }
);

/** People keep a recording's own labels under the name that its frame scores must have. */
async function refuseOtherTable(path: string): Promise<void> {
  const file = await open(path).catch(() => undefined);
  const start = await file?.read().finally(() => file.close());
  if (start?.bytesRead && !/^onset\toffset\t(?!(event_)?label\s)/i.test(start.buffer.toString())) {
    throw new InputError(`${path} exists and holds no frame scores; give --scores another folder`);
  }
}

async function writeOutputs(
  { stem, filename }: Recording,
  { classes }: Detector,
  detection: Detection,
  { scores, labels, pictures }: Outputs,
): Promise<void> {
  const write = (folder: string, ending: string, parts: Iterable<string>): Promise<void> =>
    writeWhole(join(folder, stem + ending), parts, { durable: false });
  if (scores !== undefined) {
    await refuseOtherTable(join(scores, `${stem}.tsv`));
    await write(scores, '.tsv', scoreTableParts(detection.scores, classes));
  }
  // Not `.txt` alone, which is what people call the labels that they keep beside their audio.
  if (labels !== undefined) await write(labels, '.labels.txt', [formatAudacityLabels(detection.events)]);
  if (pictures !== undefined) {
    const { detectionPicture } = await import('../../shared/pictures/detection.js');
    await write(pictures, '.svg', [detectionPicture(filename, classes, detection)]);
  }
}

/** A file that cannot be read has an `error`. */
export async function detectInFiles(detector: Detector, paths: string[], options: Outputs): Promise<FileResult[]> {
  const { recordings, faults } = findRecordings(paths);
  const display = new Display();
  const limit = pLimit(FILES_AT_ONCE);

  async function detectIn(recording: Recording, index: number): Promise<FileResult> {
    const { filename, path } = recording;
    try {
      const detection = await detector.detect(path, {
        spectrogram: options.pictures !== undefined,
        onProgress: (seconds) => display.showLine(`File ${index + 1}/${recordings.length}  ${formatDuration(seconds)}`),
      });
      await writeOutputs(recording, detector, detection, options);
      return { filename, path, seconds: detection.seconds, events: detection.events };
    } catch (error) {
      if (error instanceof InputError) return { filename, path, error: error.message };
      throw error;
    }
  }

  try {
    const results = await Promise.all(recordings.map((recording, index) => limit(detectIn, recording, index)));
    return [...results, ...Array.from(faults, ([path, error]) => ({ filename: path, path, error }))];
  } finally {
    limit.clearQueue();
    display.close();
  }
}

function failureOf(results: FileResult[]): InputError | undefined {
  const errors = results.flatMap((result) => ('error' in result ? [result.error] : []));
  const count = results.length > 1 ? [`${errors.length} of ${results.length} inputs failed:`] : [];
  return errors.length > 0 ? new InputError(printable([...count, ...new Set(errors)].join('\n'))) : undefined;
}

/** A file that could not be read has no row, since an empty one would say that nothing was heard. */
function formatDetections(results: FileResult[]): string {
  const rows = results.flatMap((result) => ('events' in result ? [[result.filename, result.events] as const] : []));
  return formatStrongTable(new Map(rows)).replace(/\n$/, '');
}

/** Prints what was read, if anything was, and then fails if anything was not. */
export function report(results: FileResult[], options: { json?: boolean }): void {
  if (results.some((result) => 'events' in result)) print(results, options, formatDetections);
  const failure = failureOf(results);
  if (failure) throw failure;
}
