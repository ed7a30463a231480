// Tells a failure of the work from a failure of machines.
import { ExplainedError } from '../../shared/errors.js';
import type { Member, Pending } from './members.js';
import { NotFinite } from './work.js';

export const MAX_FAILURES = 3;
/** Faulty hardware gives such numbers once; a run that has diverged gives them again. */
const MAX_NOT_FINITE = 2;

/** The error that ends the work, unless it deserves another try. A few broken machines cannot end it. */
export function verdictOn({ failures, failedOn, source }: Pending, last: Member, fit: Member[]): Error | undefined {
  const { error } = failures.at(-1)!;
  const everywhere = fit.every((member) => failedOn.has(member));
  const counted = failures.filter(({ proven }) => proven || everywhere);
  if (
    error instanceof NotFinite &&
    counted.filter((other) => other.error instanceof NotFinite).length >= MAX_NOT_FINITE
  ) {
    return error;
  }
  if (counted.length < MAX_FAILURES) return undefined;
  return new ExplainedError(
    `${source.label} failed ${failures.length} times, last on ${last.info.name}: ${error.message}`,
  );
}
