import { availableParallelism, cpus, totalmem } from 'node:os';
import { CPU, findDevices, type Device } from '../../shared/engine/devices.js';
import { messageOf } from '../../shared/errors.js';
import { audioLibraries } from '../../shared/native/audio.js';
import { runCommand } from '../../shared/native/commands.js';
import { findConda } from '../../shared/native/conda.js';
import { findNatsServer } from '../../shared/native/nats-server.js';
import type { NativePart } from '../../shared/native/part.js';
import { tensorflow } from '../../shared/native/tensorflow.js';
import { featureCachePath, nativeCachePath } from '../../shared/paths.js';
import { release } from '../../shared/release.js';
import { startEngine } from '../../shared/training/engine.js';

export interface Finding {
  name: string;
  /** Training needs all that is not optional. */
  status: 'ok' | 'missing' | 'optional';
  detail: string;
}

export interface Diagnosis {
  ok: boolean;
  findings: Finding[];
}

async function check(
  name: string,
  onFailure: Finding['status'],
  probe: () => string | Promise<string>,
): Promise<Finding> {
  try {
    return { name, status: 'ok', detail: await probe() };
  } catch (error) {
    return { name, status: onFailure, detail: messageOf(error) };
  }
}

function lacking(advice: string): never {
  throw new Error(advice);
}

/** Uses the part, since files that are there may still not load. */
async function tryPart(part: NativePart, use: () => Promise<string>): Promise<string> {
  if (!part.installed) lacking('not installed; run `sedfleet setup`');
  return use().catch((error) => lacking(`${messageOf(error)}\ndelete ${part.path()} and run \`sedfleet setup\``));
}

function tryEngine(device: Device): Promise<string> {
  const engine = startEngine(device, 1);
  return engine.call('selfTest', undefined).finally(() => engine.close());
}

/** A machine with a GPU has no need of the CPU's engine. */
async function engineChecks(): Promise<(Finding | Promise<Finding>)[]> {
  const cpu = (onFailure: Finding['status']) =>
    check('cpu engine', onFailure, () => tryPart(tensorflow, () => tryEngine(CPU)));
  let devices: Device[];
  try {
    devices = await findDevices('auto');
  } catch (error) {
    return [cpu('optional'), { name: 'gpu', status: 'missing', detail: messageOf(error) }];
  }
  if (devices[0].kind === 'cpu') {
    return [cpu('missing'), { name: 'gpu', status: 'optional', detail: 'no NVIDIA GPU is visible' }];
  }
  const tryGpu = (gpu: Device) =>
    tryEngine(gpu).catch((error) =>
      lacking(`${gpu.name}: ${messageOf(error)}\n\`sedfleet setup\` installs the CUDA plugin`),
    );
  return [cpu('optional'), ...devices.map((gpu) => check(`gpu ${gpu.id}`, 'missing', () => tryGpu(gpu)))];
}

export async function doctorCommand(): Promise<Diagnosis> {
  const findings = await Promise.all([
    check('sedfleet', 'missing', () => `${release()} on Node ${process.versions.node}`),
    check(
      'cpu',
      'missing',
      () => `${cpus()[0]?.model}, ${availableParallelism()} cores, ${Math.round(totalmem() / 2 ** 30)} GiB`,
    ),
    ...(await engineChecks()),
    check('audio', 'missing', () =>
      tryPart(audioLibraries, async () => (await import('../../shared/audio/decode.js')).audioVersions()),
    ),
    check('nats-server', 'optional', async () => {
      const program = findNatsServer() ?? lacking('not found, so local runs publish no events; run `sedfleet setup`');
      return `${(await runCommand(program, ['--version'])).trim()} at ${program}`;
    }),
    check(
      'conda',
      'optional',
      () => findConda() ?? lacking('none on PATH; set-up fetches micromamba when it needs one'),
    ),
    check('caches', 'missing', () => `${nativeCachePath()}, ${featureCachePath()}`),
  ]);
  return { ok: findings.every(({ status }) => status !== 'missing'), findings };
}

export const formatDiagnosis = ({ findings }: Diagnosis): string =>
  findings.map(({ name, status, detail }) => `${status.padEnd(9)}${name.padEnd(13)}${detail}`).join('\n');
