// Checks and measures sedfleet on a GPU beside PyTorch, and prints one JSON report. docs/gpu.md describes it.
import { existsSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { Command, Option } from 'commander';
import { findDevices } from '../shared/engine/devices.js';
import { launchEngine, prepareEngine } from '../shared/engine/launch.js';
import { messageOf } from '../shared/errors.js';
import { audioLibraries } from '../shared/native/audio.js';
import { runCommand } from '../shared/native/commands.js';
import { packagePath } from '../shared/paths.js';
import { loadRecipe } from '../shared/recipe/load.js';
import { release } from '../shared/release.js';
import { writeWhole } from '../shared/storage/files.js';

type Findings = Record<string, unknown>;
type Outcome = Findings & { ok: boolean };

const PRECISIONS = ['f32', 'bf16'];
const PEER_MODES = ['recipe', 'tuned'];
/** Between them they hold every model, loss and augmentation that the baseline lacks. */
const PAPER_RECIPES = ['two-phase-ict', 'mdtc', 'fdy'];
const DESED = { epochs: 200, stepsPerEpoch: 236, validationClips: 2658 };

/**
 * As the norm of the error over the norm of the value. Each is a little under what bf16 gives on a CPU, and TF32 keeps
 * three more bits. Features do not use TF32.
 */
const TF32_TOLERANCES = { features: 1e-4, outputs: 5e-3, losses: 3e-2, gradients: 1e-2, statistics: 3e-3 };

const SIZES = {
  full: { recipe: 'baseline', dataScale: 1, steps: 150, peerSteps: 50, matrix: 8192, clips: DESED.validationClips },
  quick: { recipe: 'small', dataScale: 0.05, steps: 4, peerSteps: 1, matrix: 64, clips: 1 },
};

const command = new Command('gpu-check')
  .description('Checks sedfleet on a GPU. The same command again keeps the checks that passed and runs the rest.')
  .addOption(new Option('--reference <dir>', 'the reference data').env('SEDFLEET_REFERENCE_DATA').makeOptionMandatory())
  .addOption(new Option('--device <kind>').choices(['cuda', 'cpu']).default('cuda'))
  .option('--out <dir>', 'for the data, the runs and report.json', 'gpu-check')
  .option('--only <names...>', 'run only the checks whose names begin with one of these')
  .option('--python <program>', 'a Python that has PyTorch and torchaudio', 'python3')
  .option('--quick', 'a small model and a few steps, to try this script; the figures mean nothing');
const options = command.parse().opts<{
  reference: string;
  device: 'cuda' | 'cpu';
  out: string;
  only?: string[];
  python: string;
  quick?: boolean;
}>();
const size = SIZES[options.quick ? 'quick' : 'full'];
const reference = (...parts: string[]): string => resolve(options.reference, ...parts);

/** A process for each check, so that a crash or a lost device ends that check alone. */
async function inEngine(method: string, argument?: unknown): Promise<Findings> {
  const [device] = await findDevices(options.device);
  await Promise.all([prepareEngine(device), audioLibraries.ensure()]);
  const entry = new URL('../../test/helpers/pjrt-check.js', import.meta.url);
  const engine = launchEngine<Record<string, (argument: unknown) => Findings>>(entry, device, 2);
  return engine.call(method, argument).finally(() => engine.close());
}

async function parity(): Promise<Findings> {
  const errors = await inEngine('parity', reference('parity'));
  const ok = Object.entries(TF32_TOLERANCES).every(([kind, tolerance]) => Number(errors[kind]) <= tolerance);
  return { ok, errors, tolerances: TF32_TOLERANCES };
}

async function kitchenSet(): Promise<string> {
  const folder = join(options.out, 'kitchen');
  if (existsSync(folder)) return folder;
  await runCommand(process.execPath, [reference('kitchen/mix.mjs'), `${folder}.partial`, `--scale=${size.dataScale}`]);
  renameSync(`${folder}.partial`, folder);
  return folder;
}

async function train(
  name: string,
  args: string[],
  env: NodeJS.ProcessEnv = {},
  recipe = size.recipe,
): Promise<Findings> {
  const out = join(options.out, name);
  // A resumed run would time too few steps.
  rmSync(out, { recursive: true, force: true });
  const run = ['train', recipe, '--data', await kitchenSet(), '--out', out, '--set', `maxSteps=${size.steps}`];
  const output = await runCommand(
    process.execPath,
    [packagePath('dist/scripts/cli.js'), ...run, '--device', options.device, '--json', ...args],
    { env: { SEDFLEET_DETERMINISTIC: '1', ...env } },
  );
  const { steps, secondsPerStep, weightsSha256, device, student } = JSON.parse(output);
  return { steps, secondsPerStep, weightsSha256, device, psds1: student.psds1 };
}

const withFlag = (flag: string): NodeJS.ProcessEnv => ({
  SEDFLEET_XLA_FLAGS: `${process.env.SEDFLEET_XLA_FLAGS ?? ''} ${flag}`,
});

async function peer(mode: string, precision: string): Promise<Findings> {
  const args = [mode, `--device=${options.device}`, `--precision=${precision}`, `--steps=${size.peerSteps}`];
  const output = await runCommand(options.python, [reference('../bench/torch_peer.py'), ...args]);
  return JSON.parse(output.trim().split('\n').at(-1)!);
}

type Check = [name: string, run: (name: string) => Promise<Findings>];

function checksAt(precision: string): Check[] {
  const setting = `precision=${precision}`;
  const recipe = loadRecipe('baseline', [setting]);
  return [
    [`train.${precision}`, (name) => train(name, ['--set', setting])],
    [`floor.${precision}`, () => inEngine('floor', { recipe, size: size.matrix })],
    [`prediction.${precision}`, () => inEngine('prediction', { recipe, clips: size.clips, device: options.device })],
    ...PEER_MODES.map((mode): Check => [`peer.${mode}.${precision}`, () => peer(mode, precision)]),
  ];
}

const CHECKS: Check[] = [
  ['engine', () => inEngine('selfTest')],
  ['parity', parity],
  ...PRECISIONS.flatMap(checksAt),
  // A flag that is already set changes only the cache's key, so this run compiles its own programs.
  ['train.again', (name) => train(name, [], withFlag('--xla_gpu_deterministic_ops=true'))],
  ['train.sharded', (name) => train(name, ['--shards', '2', '--workers', '2'])],
  ...(options.quick ? [] : PAPER_RECIPES).map((recipe): Check => [
    `train.${recipe}`,
    (name) => train(name, [], {}, recipe),
  ]),
  ['train.nondeterministic', (name) => train(name, [], { SEDFLEET_DETERMINISTIC: '0' })],
  ['train.unrolled', (name) => train(name, [], withFlag('--xla_gpu_command_buffer_unroll_loops=true'))],
];

/** A figure whose checks have not passed is NaN, which JSON prints as null. */
function summarise(checks: Record<string, Outcome>) {
  const stepSeconds = (name: string): number => Number(checks[name]?.secondsPerStep);
  const hashes = ['train.f32', 'train.again'].map((name) => checks[name]?.weightsSha256);
  const at = (precision: string) => {
    const secondsPerStep = stepSeconds(`train.${precision}`);
    const validationSeconds = DESED.validationClips * Number(checks[`prediction.${precision}`]?.secondsPerClip);
    return {
      secondsPerStep,
      floorSecondsPerStep: stepSeconds(`floor.${precision}`),
      speedOverRecipePeer: stepSeconds(`peer.recipe.${precision}`) / secondsPerStep,
      speedOverTunedPeer: stepSeconds(`peer.tuned.${precision}`) / secondsPerStep,
      desedScheduleSeconds: DESED.epochs * (DESED.stepsPerEpoch * secondsPerStep + validationSeconds),
    };
  };
  return {
    sameWeights: hashes.every(Boolean) ? hashes[0] === hashes[1] : null,
    determinismSlowdown: stepSeconds('train.f32') / stepSeconds('train.nondeterministic'),
    ...Object.fromEntries(PRECISIONS.map((precision) => [precision, at(precision)])),
  };
}

const reportPath = join(options.out, 'report.json');
const setup = { release: release(), device: options.device, size };
const earlier = existsSync(reportPath) ? JSON.parse(readFileSync(reportPath, 'utf8')) : undefined;
if (earlier && JSON.stringify(earlier.setup) !== JSON.stringify(setup)) {
  command.error(`${reportPath} is of another release, device or size; use another --out`, { exitCode: 2 });
}
const checks: Record<string, Outcome> = earlier?.checks ?? {};
const chosen = CHECKS.filter(([name]) => options.only?.some((start) => name.startsWith(start)) ?? true);
if (chosen.length === 0) command.error(`the checks are ${CHECKS.map(([name]) => name).join(', ')}`, { exitCode: 2 });

function report() {
  const summary = summarise(checks);
  const ok = Object.values(checks).every(({ ok }) => ok) && summary.sameWeights !== false;
  return { ok, setup, summary, checks };
}

for (const [name, run] of chosen.filter(([name]) => !checks[name]?.ok)) {
  const start = performance.now();
  const findings: Findings = await run(name).catch((error) => ({ ok: false, error: messageOf(error) }));
  checks[name] = { ok: true, ...findings, wallSeconds: (performance.now() - start) / 1000 };
  console.error(name, JSON.stringify(checks[name]));
  await writeWhole(reportPath, [Buffer.from(JSON.stringify(report(), null, 2))]);
}
console.log(JSON.stringify(report(), null, 2));
process.exitCode = report().ok ? 0 : 1;
