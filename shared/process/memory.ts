import { setFlagsFromString } from 'node:v8';
import koffi from 'koffi';
import { requireSupportedSystem } from '../util/system.js';

const [M_TRIM_THRESHOLD, M_MMAP_THRESHOLD] = [-1, -3];

/** Buffers of megabytes make V8 mark the whole heap at every step. One pause now and then costs far less. */
export const collectSeldom = (): void => setFlagsFromString('--no-incremental-marking');

/** Empties a buffer that is used up. Left to grow old, it could be freed only by collecting the whole heap. */
export function discard({ buffer }: ArrayBufferView): void {
  structuredClone(undefined, { transfer: [buffer as ArrayBuffer] });
}

/**
 * For a process that passes tensors on, and so allocates and drops buffers of megabytes many times a second. It changes
 * the whole process, so only our own commands call it, and never the library.
 */
export function prepareForTensors(): void {
  requireSupportedSystem();
  collectSeldom();
  // glibc would map each one afresh, and the kernel would then fault in and clear every page.
  const mallopt = koffi.load('libc.so.6').func('int mallopt(int parameter, int value)');
  mallopt(M_MMAP_THRESHOLD, 2 ** 25);
  mallopt(M_TRIM_THRESHOLD, 2 ** 28);
}
