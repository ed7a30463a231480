import { join, parse } from 'node:path';
import { InputError } from '../errors.js';
import { listTables } from './folder.js';
import { formatTable, readTable } from './table.js';

export interface FrameScores {
  /** frames + 1 times, in seconds. */
  boundaries: ArrayLike<number>;
  /** [frames, classes] */
  values: Float32Array | Float64Array;
}

export interface ScoreFolder {
  /** Keyed by the clips' file names. */
  scores: Map<string, FrameScores>;
  unreadColumns: string[];
  unreadFiles: string[];
}

/** Allows for rounding in the written times, and is far below any frame's length. */
const GAP_TOLERANCE_SECONDS = 1e-4;
const PART_CHARACTERS = 2 ** 20;

/** Only the last extension goes, because DESED's names are full of dots. */
export function clipId(filename: string): string {
  return parse(filename).name;
}

/** The id of a clip whose file name alone is not its own. */
export const flatName = (filename: string): string => filename.replaceAll('/', '_');

/** Reads the columns `classes` from each `<clip id>.tsv`. Every table must belong to one of `filenames`. */
export function readScoreFolder(folder: string, filenames: Iterable<string>, classes: string[]): ScoreFolder {
  const owners = new Map<string, string[]>();
  for (const filename of filenames) {
    for (const id of new Set([clipId(filename), flatName(filename)]))
      owners.set(id, [...(owners.get(id) ?? []), filename]);
  }
  const { tables, others } = listTables(folder);
  const scores = new Map<string, FrameScores>();
  const unreadColumns = new Set<string>();
  for (const table of tables) {
    const path = join(folder, table);
    const id = clipId(table);
    const [filename, rival] = owners.get(id) ?? [];
    if (filename === undefined) throw new InputError(`${path}: the truth lists no clip with the id ${id}`);
    if (rival !== undefined) throw new InputError(`${path} could belong to ${filename} or to ${rival}`);
    if (scores.has(filename)) throw new InputError(`${path} is a second table for ${filename}`);
    const { frames, otherColumns } = readScoreTable(path, classes);
    scores.set(filename, frames);
    for (const column of otherColumns) unreadColumns.add(column);
  }
  return { scores, unreadColumns: [...unreadColumns], unreadFiles: others };
}

function readScoreTable(path: string, classes: string[]): { frames: FrameScores; otherColumns: string[] } {
  const boundaries: number[] = [];
  const values: number[] = [];
  const otherColumns = readTable(path, ['onset', 'offset', ...classes], (row) => {
    const { onset, offset } = row.span();
    const previous = boundaries.at(-1);
    if (previous === undefined) boundaries.push(onset);
    else if (Math.abs(onset - previous) > GAP_TOLERANCE_SECONDS) {
      throw row.error(`onset ${onset} does not continue from the offset ${previous} of the row before`);
    }
    boundaries.push(offset);
    for (const label of classes) values.push(row.number(label));
  });
  if (boundaries.length === 0) throw new InputError(`${path} has a header but no frames`);
  return { frames: { boundaries, values: Float64Array.from(values) }, otherColumns };
}

/** One clip's table in parts, since a day's does not fit in a string. */
export function* scoreTableParts({ boundaries, values }: FrameScores, classes: string[]): Generator<string> {
  yield formatTable([['onset', 'offset', ...classes]]);
  const width = classes.length;
  let part = '';
  for (let frame = 0; frame + 1 < boundaries.length; frame++) {
    const scores = values.subarray(frame * width, (frame + 1) * width);
    part += `${boundaries[frame]}\t${boundaries[frame + 1]}\t${scores.join('\t')}\n`;
    if (part.length < PART_CHARACTERS) continue;
    yield part;
    part = '';
  }
  yield part;
}

/** One clip's table, as `readScoreFolder` and sed_scores_eval read it. */
export const formatScoreTable = (frames: FrameScores, classes: string[]): string =>
  [...scoreTableParts(frames, classes)].join('');
