import { createHash } from 'node:crypto';
import { open } from 'node:fs/promises';

const BLOCK_BYTES = 2 ** 22;

/** The SHA-256 of a file's first `size` bytes. A stream would cost a clip more than its hashing does. */
export async function hashFile(path: string, size: number): Promise<string> {
  const hash = createHash('sha256');
  const block = Buffer.allocUnsafe(Math.min(size, BLOCK_BYTES));
  const file = await open(path);
  try {
    for (let offset = 0; offset < size; offset += block.length) {
      const { bytesRead } = await file.read(block, 0, Math.min(block.length, size - offset), offset);
      hash.update(block.subarray(0, bytesRead));
    }
  } finally {
    await file.close();
  }
  return hash.digest('hex');
}
