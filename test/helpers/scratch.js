import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const scratchRoot = mkdtempSync(join(tmpdir(), 'sedfleet-test-'));
process.on('exit', () => rmSync(scratchRoot, { recursive: true, force: true }));
let scratchCount = 0;

/** A new empty folder, removed when the test file ends. */
export function scratch() {
  const folder = join(scratchRoot, String(scratchCount++));
  mkdirSync(folder);
  return folder;
}
