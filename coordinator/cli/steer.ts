import { existsSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { InputError } from '../../shared/errors.js';
import type { Access } from '../../shared/rpc/endpoint.js';
import { writeWhole } from '../../shared/storage/files.js';
import { printable } from '../../shared/text.js';
import { MODEL_FILE } from '../run/context.js';
import { withSource } from '../source.js';
import type { Action, Steered } from '../steering.js';
import { formatWork } from './format.js';

export interface TargetOptions extends Partial<Access> {
  trial?: number;
}

export const steerCommand = (action: Action, target: string, options: TargetOptions): Promise<Steered[]> =>
  withSource(target, options, ({ source, name }) => source.steer({ name, trial: options.trial }, action));

export const formatSteered = (all: Steered[]): string =>
  printable(
    all
      .map(
        ({ id, folder, trial, state }) => `${trial ? `Trial ${trial} of ` : ''}${formatWork(folder, id)} is ${state}`,
      )
      .join('\n'),
  ) || 'Nothing has been submitted';

export async function fetchCommand(
  target: string,
  options: TargetOptions & { out: string; force?: boolean },
): Promise<{ files: string[] }> {
  const { out, trial, force } = options;
  const fetched = await withSource(target, options, ({ source, name }) => source.files({ name, trial }));
  const files = fetched.map(([name, content]) => ({ path: join(out, basename(name)), content }));
  const lost = files.find(
    ({ path, content }) => basename(path) === MODEL_FILE && existsSync(path) && !readFileSync(path).equals(content),
  );
  if (lost && !force) {
    throw new InputError(`${lost.path} is another model; use another --out, or --force to replace it`);
  }
  for (const { path, content } of files) await writeWhole(path, [content]);
  return { files: files.map(({ path }) => path) };
}
