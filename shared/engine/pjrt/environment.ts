// Which plugin a GPU engine loads, and what its process must start with.
import { existsSync, readdirSync } from 'node:fs';
import { delimiter, dirname, join, resolve } from 'node:path';
import { InputError } from '../../errors.js';
import { cudaPlugin, installedPluginPath } from '../../native/cuda.js';
import type { Device } from '../devices.js';

/** With these XLA uses no atomic sums, and takes each operation's first algorithm instead of the winner of a race. */
const DETERMINISM = ['--xla_gpu_deterministic_ops=true', '--xla_gpu_autotune_level=0'];
/** Adds loops to what XLA records as CUDA graphs: a GRU's kernels are shorter than their launches. */
const COMMAND_BUFFERS = '--xla_gpu_enable_command_buffer=+WHILE';

const namedPlugin = (): string | undefined => process.env.SEDFLEET_PJRT_PLUGIN || undefined;

export const pluginPath = (): string => resolve(namedPlugin() ?? installedPluginPath());

export async function ensurePlugin(): Promise<void> {
  if (!namedPlugin()) return cudaPlugin.ensure();
  if (!existsSync(pluginPath())) throw new InputError(`SEDFLEET_PJRT_PLUGIN: there is no file ${pluginPath()}`);
}

/** The folders whose `lib/` and `bin/` hold CUDA for a plugin from PyPI: site-packages/nvidia/*. */
function wheelFolders(): string[] {
  const nvidia = join(dirname(pluginPath()), '../../nvidia');
  return existsSync(nvidia) ? readdirSync(nvidia).map((name) => join(nvidia, name)) : [];
}

export function gpuEnvironment({ id }: Device): NodeJS.ProcessEnv {
  const { LD_LIBRARY_PATH, NODE_OPTIONS, SEDFLEET_DETERMINISTIC, SEDFLEET_XLA_FLAGS } = process.env;
  const [libraries, toolkits] = namedPlugin()
    ? [wheelFolders().map((folder) => join(folder, 'lib')), wheelFolders()]
    : [[cudaPlugin.path('cxx')], [cudaPlugin.path()]];
  // Without one, XLA looks in /usr/local/cuda and on PATH.
  const toolkit = toolkits.find((folder) => existsSync(join(folder, 'bin/ptxas')));
  const flags = [
    ...(SEDFLEET_DETERMINISTIC === '0' ? [] : DETERMINISM),
    COMMAND_BUFFERS,
    toolkit && `--xla_gpu_cuda_data_dir="${toolkit}"`,
    SEDFLEET_XLA_FLAGS,
  ];
  return {
    SEDFLEET_ENGINE_PLUGIN: pluginPath(),
    ...(id !== undefined && { CUDA_VISIBLE_DEVICES: id }),
    LD_LIBRARY_PATH: [...libraries, LD_LIBRARY_PATH].filter(Boolean).join(delimiter),
    NODE_OPTIONS: `${NODE_OPTIONS ?? ''} --import=${new URL('native-stack.js', import.meta.url)}`,
    TF_CPP_MIN_LOG_LEVEL: '2',
    // Inherited flags are dropped: a shell set up for JAX must not change a result.
    XLA_FLAGS: flags.filter(Boolean).join(' '),
  };
}
