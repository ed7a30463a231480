// XLA's CUDA plugin with the NVIDIA libraries that it needs. conda-forge ships it inside jaxlib; no Python is run.
import { installCondaPackages } from './conda.js';
import { NativePart } from './part.js';
import { linkCxxRuntime } from './tensorflow.js';

const PYTHON = '3.12';
const SPECS = ['jaxlib=0.10.2=cuda129*', `python=${PYTHON}`];

export const cudaPlugin = new NativePart('cuda', SPECS, async (prefix) => {
  // The override lets an image be built on a machine that has no driver.
  await installCondaPackages(prefix, SPECS, { CONDA_OVERRIDE_CUDA: '12.9' });
  linkCxxRuntime(prefix);
});

export const installedPluginPath = (): string =>
  cudaPlugin.path(`lib/python${PYTHON}/site-packages/jax_plugins/xla_cuda12/xla_cuda_plugin.so`);
