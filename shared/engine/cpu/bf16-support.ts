// oneDNN's bfloat16 code needs AVX-512. Without it TensorFlow aborts the process, so the engine asks first.
import { readFileSync } from 'node:fs';

const NEEDED_FLAGS = ['avx512f', 'avx512bw', 'avx512dq', 'avx512vl'];
/** oneDNN reads the first of these that is set, in either case of letters. */
const LIMIT_VARIABLES = ['ONEDNN_MAX_CPU_ISA', 'DNNL_MAX_CPU_ISA'];
const LIMITS_BELOW_AVX512 = /^(sse41|avx|avx2.*)$/i;

/** Why stock ops cannot take bfloat16 here, or undefined if they can. */
export function bf16Obstacle(
  cpuInfo = readFileSync('/proc/cpuinfo', 'utf8'),
  environment = process.env,
): string | undefined {
  const flags = /^flags\s*:(.*)$/m.exec(cpuInfo)?.[1].split(' ') ?? [];
  if (!NEEDED_FLAGS.every((flag) => flags.includes(flag))) return 'this processor does not have it';
  const variable = LIMIT_VARIABLES.find((name) => environment[name]);
  const limit = variable && environment[variable];
  return limit && LIMITS_BELOW_AVX512.test(limit) ? `${variable}=${limit} turns it off` : undefined;
}
