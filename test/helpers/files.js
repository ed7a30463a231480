import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import test from 'ava';

const scratchRoot = mkdtempSync(join(tmpdir(), 'sedfleet-test-'));
process.on('exit', () => rmSync(scratchRoot, { recursive: true, force: true }));
let scratchCount = 0;

/** A new empty folder, removed when the test file ends. */
export function scratch() {
  const folder = join(scratchRoot, String(scratchCount++));
  mkdirSync(folder);
  return folder;
}

/** A path in the public reference data, which is not part of the project. */
export const reference = (...parts) => join(process.env.SEDFLEET_REFERENCE_DATA, ...parts);

/** `test` for cases that read the reference data: they report as skipped without it. */
export const referenceTest = process.env.SEDFLEET_REFERENCE_DATA ? test.serial : test.serial.skip;
