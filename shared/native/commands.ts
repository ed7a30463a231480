import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';
import { ExplainedError, messageOf } from '../errors.js';

export function findProgram(name: string, extraFolders: string[] = []): string | undefined {
  const folders = [...(process.env.PATH ?? '').split(delimiter).filter(Boolean), ...extraFolders];
  return folders.map((folder) => join(folder, name)).find((path) => existsSync(path));
}

/** Runs a set-up command quietly and returns what it printed. A failure carries the end of its output. */
export async function runCommand(
  command: string,
  args: string[],
  options: { cwd?: string; env?: NodeJS.ProcessEnv } = {},
): Promise<string> {
  try {
    const env = { ...process.env, ...options.env };
    return (await promisify(execFile)(command, args, { ...options, env, maxBuffer: 2 ** 28 })).stdout;
  } catch (error) {
    const { stdout = '' } = error as { stdout?: string };
    throw new ExplainedError(`${messageOf(error).slice(-3000)}${stdout.slice(-1000)}`.trim());
  }
}
