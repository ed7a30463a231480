// GPUs for tests: a stand-in for NVIDIA's driver, and a PJRT plugin that computes on the CPU through libtensorflow.
import { copyFileSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { ENUMS } from '../../dist/shared/engine/pjrt/abi.js';
import { sha256 } from '../../dist/shared/hash.js';
import { runCommand } from '../../dist/shared/native/commands.js';
import { installCondaPackages } from '../../dist/shared/native/conda.js';
import { NativePart } from '../../dist/shared/native/part.js';
import { tensorflow } from '../../dist/shared/native/tensorflow.js';
import { packagePath } from '../../dist/shared/paths.js';
import { scratch } from './files.js';

const HEADER_PACKAGE = 'libtensorflow_cc=2.19.1=cpu*';

const header = new NativePart('pjrt-header', [HEADER_PACKAGE], async (folder) => {
  const prefix = join(folder, 'package');
  await installCondaPackages(prefix, ['--no-deps', HEADER_PACKAGE]);
  const path = join(prefix, 'include/tensorflow/third_party/xla/xla/pjrt/c/pjrt_c_api.h');
  copyFileSync(path, join(folder, 'pjrt_c_api.h'));
  rmSync(prefix, { recursive: true });
});

/** The folder that holds XLA's pjrt_c_api.h. */
export async function pjrtHeaderFolder() {
  await header.ensure();
  return header.path();
}

const source = (...parts) => packagePath('test/pjrt/native', ...parts);
const sourceHash = sha256(...readdirSync(source()).map((name) => readFileSync(source(name))));

const fakeGpu = new NativePart('test-gpu', [sourceHash, header.path(), tensorflow.path()], async (folder) => {
  mkdirSync(folder);
  await tensorflow.ensure();
  const shared = (name) => ['-shared', '-fPIC', `-Wl,-soname,${name}`, '-o', join(folder, name)];
  await runCommand('gcc', [source('libcuda.c'), ...shared('libcuda.so.1')]);
  await runCommand('g++', [
    ...['-std=gnu++17', source('plugin.cc'), ...shared('plugin.so')],
    ...['-I', await pjrtHeaderFolder(), '-I', tensorflow.path('include')],
    ...['-L', tensorflow.path('lib'), '-ltensorflow', '-ltensorflow_framework', `-Wl,-rpath,${tensorflow.path('lib')}`],
  ]);
});

export const fakeDriverPath = () => fakeGpu.path('libcuda.so.1');

/**
 * The variables with which a new process finds `gpus` GPUs named "Test GPU", and its engines use the test plugin.
 * A test may add TEST_CUDA_FREE_BYTES (8 GiB unless set), TEST_CUDA_INIT (a CUDA error code, for a broken driver),
 * TEST_CUDA_VERSION, TEST_PJRT_VERSION, TEST_PJRT_KIND, TEST_PJRT_COMPILE_SECONDS and TEST_PJRT_STACK_BYTES.
 */
export async function fakeGpuEnvironment({ gpus = 1 } = {}) {
  await fakeGpu.ensure();
  return {
    SEDFLEET_PJRT_PLUGIN: fakeGpu.path('plugin.so'),
    LD_LIBRARY_PATH: [fakeGpu.path(), tensorflow.path('cxx')].join(delimiter),
    CUDA_VISIBLE_DEVICES: Array.from({ length: gpus }, (_, index) => index).join(),
    TEST_CUDA_GPUS: String(gpus),
    TEST_PJRT_FAULTS: scratch(),
    TF_NUM_INTRAOP_THREADS: '2',
  };
}

export const OUT_OF_MEMORY = [ENUMS.Error_Code_RESOURCE_EXHAUSTED, 'Out of memory while trying to allocate 3.00GiB.'];
export const DEVICE_LOST = [13, 'CUDA error: CUDA_ERROR_ECC_UNCORRECTABLE'];

/**
 * Makes the next `call` fail, once, in whichever process of `environment` makes it first. `call` is a PJRT function
 * without its `PJRT_`, or 'Device' for an execution that is accepted and whose outputs then fail to be read.
 * Returns the path of a file that is gone once the failure has happened.
 */
export function failOnce(environment, [code, message] = OUT_OF_MEMORY, call = 'LoadedExecutable_Execute') {
  const path = join(environment.TEST_PJRT_FAULTS, call);
  writeFileSync(`${path}.partial`, `${code} ${message}\n`);
  renameSync(`${path}.partial`, path);
  return path;
}
