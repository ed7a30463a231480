// The audio files that some paths stand for, each with a name of its own.
import { readdirSync, statSync } from 'node:fs';
import { basename, dirname, join, relative, resolve, sep } from 'node:path';
import { messageOf } from '../errors.js';
import { clipId, flatName } from '../tables/frame-scores.js';

/** The last five cannot be decoded. They are here to be reported rather than passed over. */
const AUDIO_FILE = /\.(wav|wave|bwf|rf64|w64|flac|mp3|ogg|oga|opus|aif[fc]?|caf|au|m4a|aac|wma|amr|webm)$/i;

export interface Recording {
  path: string;
  /** Its name in tables. */
  filename: string;
  /** What the files written for it are called, before their extension. */
  stem: string;
}

function isFolder(path: string): boolean {
  try {
    return statSync(path).isDirectory();
  } catch {
    // Reading it as audio names the cause.
    return false;
  }
}

/** Hidden entries are passed over, and so are links to folders, which may lead in a circle. */
function audioIn(folder: string, faults: Map<string, string>): string[] {
  try {
    return readdirSync(folder, { withFileTypes: true })
      .filter(({ name }) => !name.startsWith('.'))
      .sort((a, b) => (a.name < b.name ? -1 : 1))
      .flatMap((entry) => {
        const path = join(folder, entry.name);
        return entry.isDirectory() ? audioIn(path, faults) : AUDIO_FILE.test(entry.name) ? [path] : [];
      });
  } catch (error) {
    faults.set(folder, `cannot read the folder ${folder}: ${messageOf(error)}`);
    return [];
  }
}

function commonFolder(paths: string[]): string {
  let folder = dirname(resolve(paths[0]));
  while (paths.some((path) => relative(folder, path).startsWith(`..${sep}`))) folder = dirname(folder);
  return folder;
}

/** A file goes by its own name, as in DESED's tables. Those that share one go by their paths from where they part. */
function named(paths: string[]): Recording[] {
  const namesakes = new Map<string, string[]>();
  for (const path of paths) {
    if (!namesakes.has(clipId(path))) namesakes.set(clipId(path), []);
    namesakes.get(clipId(path))!.push(path);
  }
  const roots = new Map([...namesakes].flatMap(([id, all]) => (all.length > 1 ? [[id, commonFolder(all)]] : [])));
  const stems = new Set(namesakes.keys());
  return paths.map((path) => {
    const root = roots.get(clipId(path));
    if (root === undefined) return { path, filename: basename(path), stem: clipId(path) };
    const filename = relative(root, path);
    let stem = flatName(filename);
    for (let copy = 2; stems.has(stem); copy++) stem = `${flatName(filename)}-${copy}`;
    stems.add(stem);
    return { path, filename, stem };
  });
}

/** Folders are searched to any depth. `faults` says which of them gave nothing, and why. */
export function findRecordings(paths: string[]): { recordings: Recording[]; faults: Map<string, string> } {
  const faults = new Map<string, string>();
  const files = paths.flatMap((path) => {
    const found = isFolder(path) ? audioIn(path, faults) : [path];
    if (found.length === 0 && !faults.has(path)) faults.set(path, `the folder ${path} holds no audio file`);
    return found;
  });
  return { recordings: named([...new Map(files.map((path) => [resolve(path), path])).values()]), faults };
}
