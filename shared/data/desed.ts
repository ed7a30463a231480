// DESED's folder layout: audio/SET/ holds the clips, and metadata/SET.tsv their labels.
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Confine } from './confine.js';
import { isFolder, type Layout, type SetKind, type Source } from './layout.js';

export const SETS = {
  strong: 'train/synthetic21_train/soundscapes',
  weak: 'train/weak',
  unlabelled: 'train/unlabel_in_domain',
  tuning: 'validation/synthetic21_validation/soundscapes',
  test: 'validation/validation',
};

/** Later releases of DESED keep the synthetic sets under dcase_synth/, and some copies have only resampled audio. */
export function desedSource(root: string, confine: Confine, kind: SetKind, set: string, tableName = set): Source {
  const places = [root, join(root, 'dcase_synth')].flatMap((base) =>
    [set, `${set}_16k`].map((folder) => ({ base, audio: join(base, 'audio', folder) })),
  );
  const { base, audio } = places.find(({ audio }) => isFolder(confine(audio))) ?? places[0];
  const stem = join(base, 'metadata', tableName);
  const find = (...stems: string[]): string | undefined =>
    stems.flatMap((own) => [`${own}.tsv`, `${own}.csv`]).find((path) => existsSync(confine(path)));
  // As in the official recipe, the folder decides which these are.
  if (kind === 'unlabelled') return { kind, audio, table: find(stem), takesUnlisted: true };
  const isScored = kind === 'tuning' || kind === 'test';
  const durations = isScored ? find(`${stem}_durations`, join(dirname(stem), 'durations')) : undefined;
  return { kind, audio, table: find(stem) ?? `${stem}.tsv`, durations };
}

export function desedLayout(root: string, confine: Confine): Layout {
  const sources = Object.entries(SETS).map(([kind, set]) => desedSource(root, confine, kind as SetKind, set));
  sources.splice(1, 0, desedSource(root, confine, 'realStrong', 'train/strong_label_real', 'train/audioset_strong'));
  return { path: root, root, confine, sources, recipe: {}, isDesed: true };
}
