// Finds the sets in DESED's folder layout: audio/SET/ holds the clips, and metadata/SET.tsv their labels.
import { existsSync, readdirSync, statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { InputError } from '../errors.js';
import { readDurations, readStrongTable, readWeakTable, type SoundEvent } from '../tables/labels.js';
import { splitWeak } from './weak-split.js';

export const SETS = {
  strong: 'train/synthetic21_train/soundscapes',
  weak: 'train/weak',
  unlabelled: 'train/unlabel_in_domain',
  tuning: 'validation/synthetic21_validation/soundscapes',
  test: 'validation/validation',
};

const AUDIO_FILE = /^[^.].*\.(wav|flac|mp3|ogg|opus|aiff?)$/i;

export interface Clip {
  name: string;
  path: string;
  events: SoundEvent[];
  tags: string[];
}

export interface ScoredSet {
  /** Those that have audio. */
  clips: Clip[];
  /** All that the table lists. */
  events: Map<string, SoundEvent[]>;
  durations: Map<string, number>;
}

export interface Dataset {
  classes: string[];
  strong: Clip[];
  weak: Clip[];
  unlabelled: Clip[];
  weakHeldOut: Clip[];
  tuning: ScoredSet;
  test: ScoredSet;
  /** What a user should know, such as how many listed clips have no audio. */
  notes: string[];
}

const isFolder = (path: string): boolean => existsSync(path) && statSync(path).isDirectory();

/** Later releases of DESED keep the synthetic sets under dcase_synth/, and some copies have only resampled audio. */
function locate(root: string, set: string): { audio: string; metadata: string } {
  if (!isFolder(root)) throw new InputError(`the data folder ${root} does not exist`);
  for (const base of [resolve(root), resolve(root, 'dcase_synth')]) {
    const audio = [set, `${set}_16k`].map((folder) => join(base, 'audio', folder)).find(isFolder);
    if (audio) return { audio, metadata: join(base, 'metadata', set) };
  }
  throw new InputError(`the folder ${join(root, 'audio', set)} is missing`);
}

/** Nearly every copy of DESED lacks some clips, so those are counted and left out. */
function withAudio(folder: string, listed: Omit<Clip, 'path'>[], notes: string[]): Clip[] {
  // Matching names against the listing also keeps a table from naming files elsewhere.
  const files = new Set(readdirSync(folder));
  const absent = listed.filter(({ name }) => !files.has(name));
  if (listed.length === 0) throw new InputError(`no clips are listed for ${folder}`);
  const message = `${absent.length} of the ${listed.length} listed clips are not in ${folder}, such as ${absent[0]?.name}`;
  if (absent.length === listed.length) throw new InputError(message);
  if (absent.length > 0) notes.push(message);
  return listed.filter(({ name }) => files.has(name)).map((clip) => ({ ...clip, path: join(folder, clip.name) }));
}

const listedIn = (table: Map<string, SoundEvent[]>): Omit<Clip, 'path'>[] =>
  [...table].map(([name, events]) => ({ name, events, tags: [] }));

export function readScoredSet(root: string, set: string, notes: string[]): ScoredSet {
  const { audio, metadata } = locate(root, set);
  const events = readStrongTable(`${metadata}.tsv`);
  const durations = [`${metadata}_durations.tsv`, join(dirname(metadata), 'durations.tsv')].find(existsSync);
  return {
    clips: withAudio(audio, listedIn(events), notes),
    events,
    durations: durations ? readDurations(durations) : new Map(),
  };
}

function readWeakSet(root: string, notes: string[]): Pick<Dataset, 'weak' | 'weakHeldOut'> {
  const { audio, metadata } = locate(root, SETS.weak);
  const listed = [...readWeakTable(`${metadata}.tsv`)].map(([name, tags]) => ({ name, events: [], tags }));
  // Split by the table, so that missing audio moves no clip to the other side.
  const heldOut = new Set(splitWeak(listed).heldOut.map(({ name }) => name));
  const clips = withAudio(audio, listed, notes);
  return {
    weak: clips.filter(({ name }) => !heldOut.has(name)),
    weakHeldOut: clips.filter(({ name }) => heldOut.has(name)),
  };
}

/** As in the official recipe, the folder lists these clips and their table is not read. */
function readUnlabelledSet(root: string): Clip[] {
  const { audio } = locate(root, SETS.unlabelled);
  const names = readdirSync(audio).filter((name) => AUDIO_FILE.test(name));
  return names.sort().map((name) => ({ name, path: join(audio, name), events: [], tags: [] }));
}

const labelsOf = (clips: Clip[]): string[] => [
  ...new Set(clips.flatMap(({ events, tags }) => [...events.map(({ label }) => label), ...tags])),
];

function refuseRespellings(root: string, labels: string[]): void {
  const spellings = new Map<string, string>();
  for (const label of labels) {
    const key = label.toLowerCase().replace(/[\s_-]+/g, ' ');
    const other = spellings.get(key) ?? label;
    if (other !== label) throw new InputError(`the tables in ${root} spell one class both "${other}" and "${label}"`);
    spellings.set(key, label);
  }
}

/** Some of these clips are in DESED's test split too, and training on them would inflate its scores. */
function readRealStrongSet(root: string, test: ScoredSet, notes: string[]): Clip[] {
  const { audio, metadata } = locate(root, 'train/strong_label_real');
  const clips = withAudio(audio, listedIn(readStrongTable(join(dirname(metadata), 'audioset_strong.tsv'))), notes);
  const unseen = clips.filter(({ name }) => !test.events.has(name));
  if (unseen.length < clips.length) {
    notes.push(`${clips.length - unseen.length} real strong clips are test clips, and are left out`);
  }
  return unseen;
}

export function readDataset(root: string, { realStrong = false } = {}): Dataset {
  const notes: string[] = [];
  const [synthetic, tuning, test] = [SETS.strong, SETS.tuning, SETS.test].map((set) => readScoredSet(root, set, notes));
  const strong = [...synthetic.clips, ...(realStrong ? readRealStrongSet(root, test, notes) : [])];
  const { weak, weakHeldOut } = readWeakSet(root, notes);
  const classes = labelsOf([...strong, ...weak, ...weakHeldOut]).sort();
  if (classes.length === 0) throw new InputError(`the training tables in ${root} name no class`);
  refuseRespellings(root, [...classes, ...labelsOf([...tuning.clips, ...test.clips])]);
  return { classes, strong, weak, weakHeldOut, unlabelled: readUnlabelledSet(root), tuning, test, notes };
}
