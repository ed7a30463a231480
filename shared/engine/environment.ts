import { delimiter } from 'node:path';
import { tensorflow } from '../native/tensorflow.js';

/** A step allocates the same large tensors again and again. Given back each time, they would be paged in anew. */
export const ALLOCATOR_SETTINGS = {
  MALLOC_MMAP_MAX_: '0',
  MALLOC_TRIM_THRESHOLD_: String(2 ** 36),
  MALLOC_ARENA_MAX: '1',
};

/**
 * LLVM would give some loops a vector and a scalar version, which round differently, and choose between them by whether
 * the buffers might overlap. Its bounds are too wide for a padded tensor, so results would depend on addresses.
 */
const NO_OVERLAP_CHECKS = '-vectorize-memory-check-threshold=0,-runtime-memory-check-threshold=0';

/** What a CPU engine's process must start with. The loader, the allocator and TensorFlow read it only then. */
export function engineEnvironment(threads: number): NodeJS.ProcessEnv {
  return {
    SEDFLEET_ENGINE_PLUGIN: '',
    LD_LIBRARY_PATH: [tensorflow.path('cxx'), process.env.LD_LIBRARY_PATH].filter(Boolean).join(delimiter),
    ...ALLOCATOR_SETTINGS,
    // The last bits of a result depend on this count, and not on the number of cores.
    TF_NUM_INTRAOP_THREADS: String(threads),
    OMP_NUM_THREADS: String(threads),
    // A GRU's loop keeps one thread busy, so the teacher's convolutions run beside the student's loop.
    // With -1 an op runs on its caller's thread, so that threads which each extract features do not queue for one.
    TF_NUM_INTEROP_THREADS: threads > 1 ? '2' : '-1',
    TF_ENABLE_ONEDNN_OPTS: '1',
    TF_CPP_MIN_LOG_LEVEL: '2',
    XLA_FLAGS: `--xla_cpu_prefer_vector_width=512 --xla_backend_extra_options=${NO_OVERLAP_CHECKS}`,
  };
}
