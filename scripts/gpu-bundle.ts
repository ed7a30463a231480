// Packs gpu-check with all that it needs, for a machine that has PyTorch and JAX's CUDA plugin but no Node or network.
import {
  copyFileSync,
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { Command, Option } from 'commander';
import { audioLibraries } from '../shared/native/audio.js';
import { runCommand } from '../shared/native/commands.js';
import { nativeCachePath, packagePath } from '../shared/paths.js';

const NAME = 'sedfleet-gpu-check';
const MAX_BYTES = 64 * 2 ** 20;
const CODE = [
  'package.json',
  'dist',
  'proto/sedfleet.proto',
  'recipes',
  'test/helpers/pjrt-check.js',
  'test/helpers/numbers.js',
  'test/helpers/parity.js',
];
const REFERENCE = ['parity', 'kitchen', '../bench/torch_peer.py'];

const ENTRY_SCRIPT = `#!/bin/sh
here=$(dirname "$(readlink -f "$0")")
find_plugin='import glob, sys
print(next((file for folder in sys.path for file in glob.glob(folder + "/jax_plugins/*/xla_cuda_plugin.so")), ""))'
SEDFLEET_PJRT_PLUGIN=\${SEDFLEET_PJRT_PLUGIN:-$(python3 -c "$find_plugin")}
export SEDFLEET_PJRT_PLUGIN SEDFLEET_CACHE="$here/cache" SEDFLEET_REFERENCE_DATA="$here/reference/data"
exec "$here/node" "$here/dist/scripts/gpu-check.js" "$@"
`;

function copyFile(from: string, to: string): void {
  mkdirSync(dirname(to), { recursive: true });
  copyFileSync(from, to);
}

/** Sources, types and TensorFlow.js's builds for browsers are most of node_modules. */
function isLoadedByNode(path: string): boolean {
  if (statSync(path).isDirectory()) return !['node_modules', 'obj.target'].includes(basename(path));
  if (/^licen[cs]e/i.test(basename(path))) return true;
  return /@tensorflow\/[^/]+\/\w+\//.test(path) ? path.endsWith('.node.js') : /\.([cm]?js|json|node|proto)$/.test(path);
}

function copyPackages(root: string): void {
  const { packages } = JSON.parse(readFileSync(packagePath('package-lock.json'), 'utf8'));
  for (const [folder, { dev }] of Object.entries<{ dev?: boolean }>(packages)) {
    // The lock file also lists other platforms' packages.
    if (!folder || dev || !existsSync(packagePath(folder))) continue;
    cpSync(packagePath(folder), join(root, folder), { recursive: true, dereference: true, filter: isLoadedByNode });
  }
}

/** Into the bundle's own cache, where they count as installed. */
async function copyAudioLibraries(root: string): Promise<void> {
  await audioLibraries.ensure();
  const loaded = ['libsndfile.so.1', 'libsoxr.so.0'].map((name) => audioLibraries.path('lib', name));
  const needed = [...(await runCommand('ldd', loaded)).matchAll(/=> (.*) \(0x/g)].map(([, path]) => resolve(path));
  for (const path of [audioLibraries.path('.ready'), ...loaded, ...needed]) {
    if (!path.startsWith(audioLibraries.path())) continue;
    copyFile(path, join(root, 'cache/native', relative(nativeCachePath(), path)));
  }
}

const command = new Command('gpu-bundle')
  .description('Packs the GPU checks into one archive.')
  .addOption(new Option('--reference <dir>', 'the reference data').env('SEDFLEET_REFERENCE_DATA').makeOptionMandatory())
  .option('--out <file>', 'the archive', `${NAME}.tar.xz`);
const { reference, out } = command.parse().opts<Record<'reference' | 'out', string>>();

const staging = mkdtempSync(join(tmpdir(), 'sedfleet-bundle-'));
try {
  const root = join(staging, NAME);
  copyFile(process.execPath, join(root, 'node'));
  writeFileSync(join(root, 'check'), ENTRY_SCRIPT, { mode: 0o755 });
  for (const path of CODE) cpSync(packagePath(path), join(root, path), { recursive: true });
  for (const path of REFERENCE) {
    cpSync(resolve(reference, path), join(root, 'reference/data', path), { recursive: true, dereference: true });
  }
  // The reference data may be read-only, and its copy must be removable.
  await runCommand('chmod', ['-R', 'u+w', root]);
  copyPackages(root);
  await copyAudioLibraries(root);
  await runCommand('tar', ['--create', '--xz', '--file', resolve(out), '--directory', staging, NAME]);
} finally {
  rmSync(staging, { recursive: true, force: true });
}
const bytes = statSync(out).size;
if (bytes > MAX_BYTES) command.error(`${out} has ${bytes} bytes, which is over the limit of ${MAX_BYTES}`);
console.log(`Wrote ${out}, ${(bytes / 2 ** 20).toFixed(1)} MiB. Unpack it and run ${NAME}/check`);
