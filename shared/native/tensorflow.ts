// libtensorflow from conda-forge, with tfjs-node-gpu's binding compiled against it. That package's own installer
// would download libtensorflow 2.9.1, which cannot run StableHLO, so it is unpacked without its scripts.
import { createHash } from 'node:crypto';
import { mkdirSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { findProgram, runCommand } from './commands.js';
import { condaPart, installCondaPackages } from './conda.js';
import { NativePart } from './part.js';

const LIBTENSORFLOW = 'libtensorflow=2.19.1=cpu*';
const TFJS_NODE = '@tensorflow/tfjs-node-gpu@4.22.0';
const TFJS_NODE_SHA512 = 'p//NN6DGiN4hInUmIkRffaFVMcdTREUMjPyjW04J7OXvB2zBlQimj61eFKSgRrH3f5TnOfKzb0n56he/B6a4bw==';

const condaCompiler = condaPart('compiler', ['gxx=13']);

async function findCompiler(): Promise<string> {
  const system = findProgram('g++');
  if (system) return system;
  await condaCompiler.ensure();
  return condaCompiler.path('bin/g++');
}

async function unpackTfjsNode(folder: string): Promise<void> {
  mkdirSync(folder);
  await runCommand('npm', ['pack', '--ignore-scripts', '--pack-destination', folder, TFJS_NODE], { cwd: folder });
  const archive = join(folder, `${TFJS_NODE.slice(1).replace(/[/@]/g, '-')}.tgz`);
  if (createHash('sha512').update(readFileSync(archive)).digest('base64') !== TFJS_NODE_SHA512) {
    throw new Error(`${TFJS_NODE} does not match its checksum`);
  }
  await runCommand('tar', ['-xzf', archive, '--strip-components=1', '--no-same-owner', '-C', folder]);
  rmSync(archive);
}

export const tensorflow = new NativePart('tensorflow', [LIBTENSORFLOW, TFJS_NODE], async (prefix) => {
  await installCondaPackages(prefix, [LIBTENSORFLOW]);
  const tfjsNode = join(prefix, 'tfjs-node-gpu');
  await unpackTfjsNode(tfjsNode);
  const nodeHeaders: string = createRequire(import.meta.url)('node-api-headers').include_dir;
  await runCommand(await findCompiler(), [
    ...['-std=c++17', '-O2', '-shared', '-fPIC', '-DNODE_GYP_MODULE_NAME=tfjs_binding'],
    ...['-I', nodeHeaders, '-I', join(prefix, 'include')],
    ...['tfjs_backend.cc', 'tfjs_binding.cc'].map((source) => join(tfjsNode, 'binding', source)),
    ...['-L', join(prefix, 'lib'), '-ltensorflow', '-ltensorflow_framework', '-Wl,-rpath,$ORIGIN/../lib'],
    ...['-o', join(tfjsNode, 'tfjs_binding.node')],
  ]);
  linkCxxRuntime(prefix);
});

/**
 * conda-forge's libraries need the libstdc++ that comes with them, and Node loads the system's first. `cxx/` holds
 * that alone, for LD_LIBRARY_PATH: all of `lib/` would also replace the OpenSSL and ICU that Node may use.
 */
export function linkCxxRuntime(prefix: string): void {
  mkdirSync(join(prefix, 'cxx'));
  for (const name of ['libstdc++.so.6', 'libgcc_s.so.1']) symlinkSync(`../lib/${name}`, join(prefix, 'cxx', name));
}
