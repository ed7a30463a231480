// Which local files and folders make up a data set, and where each goes in the pushed one. Nothing else is sent.
import { existsSync, readFileSync } from 'node:fs';
import { basename, join, relative } from 'node:path';
import { stringify } from 'yaml';
import { DESCRIPTION_FILE } from '../../shared/data/description.js';
import type { Layout } from '../../shared/data/layout.js';
import { InputError } from '../../shared/errors.js';
import { sha256 } from '../../shared/hash.js';
import { cachePath } from '../../shared/paths.js';
import { parseYaml, type Fields } from '../../shared/recipe/layers.js';
import { writeWhole } from '../../shared/storage/files.js';

/** From a path in the pushed set to the local file or folder. */
export type Parts = Map<string, string>;

/** A description may name any place on this machine, so the pushed one names their new places. */
function describe({ path, sources }: Layout, place: (local: string) => string): string {
  const sets: Record<string, object[]> = {};
  for (const { kind, audio, table, durations } of sources) {
    (sets[kind] ??= []).push({
      audio: place(audio),
      [kind === 'unlabelled' ? 'list' : 'labels']: table && place(table),
      durations: durations && place(durations),
    });
  }
  const fields = parseYaml(readFileSync(path, 'utf8'), path) as Fields;
  return stringify({ ...fields, ...sets, tuning: sets.tuning?.[0], test: sets.test?.[0] });
}

export async function partsOf(layout: Layout): Promise<Parts> {
  const { root, sources, isDesed } = layout;
  const parts: Parts = new Map();
  const locals = [...new Set(sources.flatMap(({ audio, table, durations }) => [audio, table, durations]))];
  function place(local: string): string {
    if (!existsSync(local)) throw new InputError(`${layout.path} names ${local}, which does not exist`);
    const inside = relative(root, local);
    const elsewhere = join(`elsewhere-${locals.indexOf(local)}`, basename(local).replace(/^\./, '_'));
    const placed = /(^|\/)\./.test(inside) ? elsewhere : inside || '.';
    parts.set(placed, local);
    return placed;
  }
  if (isDesed) {
    for (const local of locals) if (local && existsSync(local)) place(local);
  } else {
    const description = describe(layout, place);
    const file = cachePath('pushed', `${sha256(description)}.yaml`);
    if (!existsSync(file)) await writeWhole(file, [Buffer.from(description)]);
    parts.set(DESCRIPTION_FILE, file);
  }
  return parts;
}
