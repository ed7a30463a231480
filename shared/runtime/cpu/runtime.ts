// Runs graphs through tfjs-node-gpu's binding. The process must have been started with `cpuEnvironment`.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { InputError } from '../../util/errors.js';
import { tensorflow } from '../../native/libraries.js';
import { acceleratorKernels } from '../../compiler/accelerator-kernels.js';
import { forAccelerator } from '../../compiler/accelerator-passes.js';
import type { Graph } from '../../compiler/graph.js';
import type { KernelTable } from '../../compiler/kernels/kernel.js';
import { typeOf, type DeviceTensor, type Executable, type HostTensor, type Runtime } from '../../compiler/runtime.js';
import { bf16Obstacle } from './environment.js';
import { withFusedLayers } from './fused-layers.js';
import { savedModel } from './graph-def.js';
import { withCpuLoops } from './loops.js';
import { partition, type Segment } from './partition.js';
import { checkPrograms, discardPrograms, sealPrograms } from './program-cache.js';
import { stockKernels } from './stock-kernels.js';
import { withStockJoins, withStockSums } from './stock-passes.js';

interface Binding {
  TF_FLOAT: number;
  TF_INT32: number;
  TF_Version: string;
  createTensor(shape: number[], dtype: number, data: HostTensor['data']): number;
  deleteTensor(id: number): void;
  tensorDataSync(id: number): Float32Array;
  loadSavedModel(folder: string, tags: string): number;
  runSavedModel(session: number, inputs: number[], feeds: string, fetches: string): { id: number; shape: number[] }[];
}

class CpuTensor implements DeviceTensor {
  constructor(
    private readonly binding: Binding,
    readonly id: number,
    readonly shape: number[],
    readonly type: DeviceTensor['type'],
  ) {}

  read(): Float32Array {
    return this.binding.tensorDataSync(this.id);
  }

  dispose(): void {
    this.binding.deleteTensor(this.id);
  }
}

function refuseUnsupportedBf16(segments: Segment[]): void {
  const narrow = segments.some((segment) => 'stock' in segment && segment.stock.outputs[0].type === 'bf16');
  const obstacle = narrow && bf16Obstacle();
  if (obstacle) throw new InputError(`precision: bf16 on a CPU needs AVX-512, and ${obstacle}; use precision=f32`);
}

export class CpuRuntime implements Runtime {
  readonly kernels: KernelTable;
  readonly queued: boolean = false;
  // Features come from the operating system's file cache about as fast as from a cache of ours.
  readonly featureBudgetBytes = 0;
  /** The passes between tracing and `partition`. */
  readonly lower: (graph: Graph) => Graph;
  private readonly binding: Binding = createRequire(import.meta.url)(
    tensorflow.path('tfjs-node-gpu/tfjs_binding.node'),
  );

  /** With `wholeModule`, a program is the single StableHLO module that a GPU runs: slower, but testable anywhere. */
  constructor({ wholeModule = false } = {}) {
    this.kernels = wholeModule ? acceleratorKernels : stockKernels;
    this.lower = wholeModule
      ? forAccelerator
      : (graph) => withStockJoins(withStockSums(withCpuLoops(withFusedLayers(graph))));
  }

  get description(): string {
    return `libtensorflow ${this.binding.TF_Version}`;
  }

  upload(tensor: HostTensor): DeviceTensor {
    const { binding } = this;
    const type = typeOf(tensor);
    const id = binding.createTensor(tensor.shape, type === 'i32' ? binding.TF_INT32 : binding.TF_FLOAT, tensor.data);
    return new CpuTensor(binding, id, tensor.shape, type);
  }

  compile(graph: Graph): Executable {
    const { binding } = this;
    const lowered = this.lower(graph);
    const segments = partition(lowered);
    refuseUnsupportedBf16(segments);
    const { text, feeds, fetches } = savedModel(lowered, segments);
    let session = this.load(text);
    let compiled = false;
    return (inputs) => {
      const ids = inputs.map((input) => (input as CpuTensor).id);
      const run = () => binding.runSavedModel(session, ids, feeds.join(), fetches.join());
      let outputs;
      if (!compiled) checkPrograms();
      try {
        outputs = run();
      } catch (error) {
        // Modules are compiled or loaded at the first run, and a session remembers a failure.
        if (compiled || !discardPrograms()) throw error;
        session = this.load(text);
        outputs = run();
      }
      if (!compiled) sealPrograms();
      compiled = true;
      return outputs.map(({ id, shape }) => new CpuTensor(binding, id, shape, 'f32'));
    };
  }

  private load(text: string): number {
    const folder = mkdtempSync(join(tmpdir(), 'sedfleet-graph-'));
    try {
      writeFileSync(join(folder, 'saved_model.pbtxt'), text);
      return this.binding.loadSavedModel(folder, 'serve');
    } finally {
      rmSync(folder, { recursive: true });
    }
  }
}
