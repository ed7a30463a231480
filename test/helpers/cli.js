import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { writeSyntheticDataset } from '../../dist/shared/data/synthetic.js';
import { packagePath } from '../../dist/shared/paths.js';
import { scratch } from './scratch.js';

process.env.SEDFLEET_FEATURE_CACHE = scratch();
process.env.SEDFLEET_DEVICE = 'cpu';

export const TINY = packagePath('test/fixtures/tiny.yaml');

const running = new Set();
process.on('exit', () => running.forEach((child) => child.kill('SIGKILL')));

export async function until(condition, what) {
  for (const deadline = Date.now() + 120_000; Date.now() < deadline; await sleep(10)) {
    const value = await condition();
    if (value) return value;
  }
  throw new Error(`gave up waiting for ${what}`);
}

export function startProcess(program, args, env = {}) {
  // A user's shell has none of the engine's settings that test processes get.
  const own = Object.entries(process.env).filter(
    ([name]) => !/^(LD_LIBRARY_PATH|MALLOC_|TF_|OMP_|XLA_|NODE_PATH)/.test(name),
  );
  const child = spawn(program, args.map(String), { env: { ...Object.fromEntries(own), ...env } });
  running.add(child);
  const output = { stdout: '', stderr: '' };
  for (const name of Object.keys(output)) child[name].setEncoding('utf8').on('data', (text) => (output[name] += text));
  const ended = once(child, 'close').then(([code]) => {
    running.delete(child);
    return { code, ...output };
  });
  return {
    pid: child.pid,
    output,
    ended,
    kill(signal = 'SIGKILL') {
      child.kill(signal);
      return ended;
    },
    prints: (pattern) =>
      until(() => {
        const match = pattern.exec(output.stdout + output.stderr);
        if (!match && !running.has(child)) throw new Error(`it ended without printing ${pattern}:\n${output.stderr}`);
        return match;
      }, pattern),
  };
}

export const start = (args, env) => startProcess(process.execPath, [packagePath('dist/scripts/cli.js'), ...args], env);

export async function resultOf(command) {
  const { code, stdout, stderr } = await command.ended;
  if (code !== 0) throw new Error(`exit ${code}:\n${stderr}`);
  return JSON.parse(stdout);
}

export const json = (args, env) => resultOf(start([...args, '--json'], env));

/** The command exits with `code`, names the cause, prints no result and shows no stack trace. */
export async function assertRefuses(t, args, pattern, { code = 2, env } = {}) {
  const ending = await start(args, env).ended;
  t.regex(ending.stderr, pattern);
  t.notRegex(ending.stderr, /^\s+at /m);
  t.like(ending, { code, stdout: '' });
}

export const set = (...assignments) => assignments.flatMap((assignment) => ['--set', assignment]);

/** One-second clips, three steps to an epoch. */
export function tinyData(folder = scratch()) {
  writeSyntheticDataset(folder, { strong: 18, weak: 20, unlabelled: 36, tuning: 8, test: 8 }, 1);
  return folder;
}

export function childrenOf(pid, pattern) {
  const children = readdirSync(`/proc/${pid}/task`).flatMap((task) =>
    readFileSync(join(`/proc/${pid}/task`, task, 'children'), 'utf8')
      .split(' ')
      .filter(Boolean),
  );
  return children.filter((child) => pattern.test(readFileSync(`/proc/${child}/cmdline`, 'utf8'))).map(Number);
}

export function isGone(pid) {
  try {
    return /^\d+ \(.*\) Z/.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
  } catch {
    return true;
  }
}

export async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}
