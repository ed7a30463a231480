const NAMES_SHOWN = 5;

export function listSome(names: string[]): string {
  const more = names.length - NAMES_SHOWN;
  return names.slice(0, NAMES_SHOWN).join(', ') + (more > 0 ? ` and ${more} more` : '');
}

/** A line for a result's `notes`, or none if it applies to nothing. */
export function noteOn(subject: string, names: Iterable<string>): string[] {
  const distinct = [...new Set(names)];
  return distinct.length === 0 ? [] : [`${subject} (${distinct.length}): ${listSome(distinct)}`];
}
