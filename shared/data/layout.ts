// Where a data set keeps its audio and its tables.
import { statSync } from 'node:fs';
import type { Fields } from '../recipe/layers.js';
import type { ClipKind } from '../recipe/schema.js';
import type { Confine } from './confine.js';

export type SetKind = ClipKind | 'realStrong' | 'tuning' | 'test';

/** A folder of clips, with its tables. */
export interface Source {
  kind: SetKind;
  audio: string;
  /** Labels, or for unlabelled clips only their names. */
  table?: string;
  durations?: string;
  /** The folder's clips count whether the table lists them or not. */
  takesUnlisted?: boolean;
}

export interface Layout {
  /** The description's file, or DESED's folder. */
  path: string;
  root: string;
  confine: Confine;
  sources: Source[];
  classes?: string[];
  /** What the data sets in a recipe. */
  recipe: Fields;
  /** DESED's names for its sets are tried whether they are there or not. */
  isDesed: boolean;
}

export function isFolder(path: string): boolean {
  try {
    return statSync(path).isDirectory();
  } catch {
    return false;
  }
}
