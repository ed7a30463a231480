import { join } from 'node:path';
import test from 'ava';

export { scratch } from './scratch.js';

/** A path in the public reference data, which is not part of the project. */
export const reference = (...parts) => join(process.env.SEDFLEET_REFERENCE_DATA, ...parts);

/** `test` for cases that read the reference data: they report as skipped without it. */
export const referenceTest = process.env.SEDFLEET_REFERENCE_DATA ? test.serial : test.serial.skip;
