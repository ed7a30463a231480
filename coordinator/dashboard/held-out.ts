// A model's held-out clips by name, as their files have them now. A name only ever picks from this list.
import { statSync } from 'node:fs';
import { isAbsolute, join, relative } from 'node:path';
import { isAudio } from '../../shared/data/audio-folder.js';
import { dataOptions, findLayout, readDataset, type Clip, type DataOptions } from '../../shared/data/dataset.js';
import type { Dataset } from '../../shared/data/dataset.js';
import { confinedTo, type Confine, type Layout } from '../../shared/data/layout.js';
import { recordPath } from '../../shared/data/split-record.js';
import { InputError } from '../../shared/util/errors.js';
import { stampFrom } from '../../shared/util/files.js';
import { isFolder, listFiles } from '../../shared/util/folders.js';
import { sha256 } from '../../shared/util/hash.js';
import { confinedFolders, MODEL_FILE } from '../store/folders.js';
import type { Subject } from './api.js';
import type { Split } from './clip-api.js';
import { chainOf, lastScored, type Asked, type Scored } from './subjects.js';

export type AskedSplit = Asked<Subject & { split: Split }>;

interface Listing {
  dataset: Dataset;
  /** By the names that the page shows. */
  clips: Record<Split, Map<string, Clip>>;
  /** Of the clips and their labels. */
  digests: Record<Split, string>;
}

export interface HeldOut extends Scored, Listing {
  split: Split;
  modelPath: string;
  /** A run that is trained further gets a new model in the same place. */
  modelStamp: string;
  confine: Confine;
}

/** Undefined for a file that is not there. */
export function stampOf(path: string): string | undefined {
  try {
    return stampFrom(statSync(path, { bigint: true }));
  } catch {
    return undefined;
  }
}

/** A number that the page can tell a change by. */
export const revisionOf = (key: string): number => parseInt(sha256(key).slice(0, 12), 16);

/** Changes with any table, and with the names in any folder, that the splits are made from. */
function signatureOf(layout: Layout): string {
  const { path, root, group, sources, confine } = layout;
  const places = sources
    .filter(({ kind }) => kind !== 'weak' && kind !== 'unlabelled')
    .flatMap(({ audio, table, durations, reviewed }) => [audio, table, durations, reviewed]);
  const stamps = [...new Set([...places, group])].map((place) => {
    if (!place || !isAbsolute(place)) return place;
    if (!isFolder(place)) return stampOf(place);
    return listFiles(place, confine).map((name) => (isAudio(name) ? name : [name, stampOf(join(place, name))]));
  });
  return sha256(JSON.stringify([[path, root, recordPath(layout)].map(stampOf), stamps]));
}

function list(path: string, options: DataOptions & { within?: string }, { root }: Layout): Listing {
  const dataset = readDataset(path, options);
  const both = <Value>(of: (split: Split) => Value) => ({ test: of('test'), tuning: of('tuning') });
  // A clip that was taken out of training is named by its whole path.
  const shown = ({ name }: Clip): string => (isAbsolute(name) ? relative(root, name) : name);
  return {
    dataset,
    clips: both((split) => new Map(dataset[split].clips.map((clip) => [shown(clip), clip]))),
    digests: both((split) => sha256(JSON.stringify([dataset[split].clips, [...dataset[split].durations]]))),
  };
}

let last: { key: string; layout: Layout; signature: string; listing: Listing } | undefined;

/** Without `check`, the files are taken to be as they were at the last check. */
export function heldOut(asked: AskedSplit, { check = true } = {}): HeldOut {
  const { root, confined } = asked.scope;
  const scored = lastScored(asked.scope, chainOf(asked));
  if (!scored) throw new InputError('there is no model yet');
  const [path, modelPath] = [scored.data, join(scored.folder, MODEL_FILE)];
  const within = confined && confinedFolders(root, confined.data).boundOf(path);
  if (confined && !within) throw new InputError(`${path} is outside the coordinator's data folders`);
  if (!stampOf(path)) throw new InputError(`the data set is no longer at ${path}`);
  const modelStamp = stampOf(modelPath);
  if (!modelStamp) throw new InputError(`the model is no longer at ${modelPath}`);

  const options = { ...dataOptions(scored.stage.recipe), within };
  const key = JSON.stringify([path, options]);
  if (last?.key !== key || (check && last.signature !== signatureOf(last.layout))) {
    last = undefined;
    const layout = findLayout(path, options);
    // The signature comes first, so that a change during the reading is noticed.
    last = { key, layout, signature: signatureOf(layout), listing: list(path, options, layout) };
  }
  return { ...scored, ...last.listing, split: asked.split, modelPath, modelStamp, confine: confinedTo(within) };
}

/** Its file may have gone, or become a link, since it was listed. */
export function checkFile({ confine }: HeldOut, { path }: Clip): void {
  confine(path);
  if (!stampOf(path)) throw new InputError(`the audio is no longer at ${path}`);
}

export function clipNamed(held: HeldOut, name: string): Clip {
  const clip = held.clips[held.split].get(name);
  if (!clip) {
    throw new InputError(
      `the ${held.split} split has no clip “${name}”; its audio or its labels may have been removed`,
    );
  }
  checkFile(held, clip);
  return clip;
}
