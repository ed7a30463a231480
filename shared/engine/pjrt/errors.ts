import { ExplainedError } from '../../errors.js';
import { ENUMS } from './abi.js';

/** After any of these, CUDA fails every later call of the process. */
const FATAL_CUDA_ERRORS =
  /CUDA_ERROR_(UNKNOWN|DEVICE_UNAVAILABLE|ECC_UNCORRECTABLE|NVLINK_UNCORRECTABLE|LAUNCH_(FAILED|TIMEOUT)|ILLEGAL_\w+)/;
/** CUDA's libraries allocate by themselves, and XLA reports their failures as internal errors. */
const ALLOCATION_ERRORS = /CUDA_ERROR_OUT_OF_MEMORY|_ALLOC(ATION)?_FAILED/;

const HEADLINES = {
  memory: 'the GPU ran out of memory; free the card of other work, or use more shards or bf16',
  lost: 'the GPU was lost or has failed; nvidia-smi and the kernel log may say why',
  other: "XLA's plugin failed",
};

function kindOf(code: number, detail: string): keyof typeof HEADLINES {
  if (code === ENUMS.Error_Code_RESOURCE_EXHAUSTED || ALLOCATION_ERRORS.test(detail)) return 'memory';
  return code === ENUMS.Error_Code_UNAVAILABLE || FATAL_CUDA_ERRORS.test(detail) ? 'lost' : 'other';
}

export class PjrtError extends ExplainedError {
  readonly kind: keyof typeof HEADLINES;

  constructor(call: string, code: number, detail: string) {
    const kind = kindOf(code, detail);
    super(`${HEADLINES[kind]} (PJRT_${call}: ${detail})`);
    this.kind = kind;
  }
}
