// Runs each graph as one XLA program on a GPU. The process must have been started with `gpuEnvironment`.
import { realpathSync, statSync } from 'node:fs';
import { forAccelerator } from '../accelerator-passes.js';
import { sizeOf, type Graph } from '../graph.js';
import { moduleText } from '../hlo-text.js';
import { stableHloKernels } from '../kernels/index.js';
import { typeOf, type DeviceTensor, type Executable, type HostTensor, type Runtime } from '../runtime.js';
import { Client, COMPILE_OPTIONS } from './client.js';
import { freeDeviceBytes } from './driver.js';
import { Plugin } from './plugin.js';
import { ProgramCache } from './program-cache.js';

/** The rest is for a step's activations, and for other processes on the card. */
const FEATURE_SHARE = 1 / 4;

class PjrtTensor implements DeviceTensor {
  constructor(
    private readonly client: Client,
    private handle: bigint | undefined,
    readonly shape: number[],
    readonly type: DeviceTensor['type'],
  ) {}

  get buffer(): bigint {
    if (this.handle === undefined) throw new Error('a tensor was used after it was disposed of');
    return this.handle;
  }

  read(): Float32Array {
    return this.client.read(this.buffer, sizeOf(this.shape));
  }

  dispose(): void {
    const { handle } = this;
    this.handle = undefined;
    if (handle !== undefined) this.client.destroyBuffer(handle);
  }
}

/** Hashing the plugin's 400 MB would slow every start. */
function fileStamp(path: string): unknown[] {
  const { size, mtimeMs } = statSync(path);
  return [realpathSync(path), size, mtimeMs];
}

export class PjrtRuntime implements Runtime {
  readonly kernels = stableHloKernels;
  readonly description: string;
  readonly featureBudgetBytes: number;
  private readonly client: Client;
  private readonly programs: ProgramCache;

  constructor(pluginPath: string) {
    const plugin = new Plugin(pluginPath);
    this.client = new Client(plugin);
    const { deviceKind, platformVersion } = this.client;
    this.description = `${deviceKind} through PJRT ${plugin.apiVersion} (${platformVersion.replace(/\s+/g, ' ')})`;
    this.featureBudgetBytes = Math.floor(FEATURE_SHARE * freeDeviceBytes());
    const compiler = [this.description, fileStamp(pluginPath), process.env.XLA_FLAGS, COMPILE_OPTIONS.toString('hex')];
    this.programs = new ProgramCache(this.client, JSON.stringify(compiler));
  }

  upload(tensor: HostTensor): DeviceTensor {
    const { shape, data } = tensor;
    // The plugin would read past the end.
    if (data.length !== sizeOf(shape)) throw new Error(`${data.length} numbers do not make the shape [${shape}]`);
    return new PjrtTensor(this.client, this.client.upload(tensor), shape, typeOf(tensor));
  }

  compile(graph: Graph, aliases: Map<number, number>): Executable {
    const { client } = this;
    const executable = this.programs.executableFor(moduleText(forAccelerator(graph), aliases));
    const shapes = graph.results.map(({ shape }) => shape);
    return (inputs) => {
      const buffers = inputs.map((input) => (input as PjrtTensor).buffer);
      const outputs = client.execute(executable, buffers, shapes.length);
      return outputs.map((buffer, index) => new PjrtTensor(client, buffer, shapes[index], 'f32'));
    };
  }
}
