// A spreadsheet runs a field that starts like a formula. An apostrophe in front keeps it text.

const FORMULA = /^[\s']*[=+@-]/;
/** These can call nothing, and other scorers need DESED's names that start with a dash to stay as they are. */
const PLAIN_NAME = /^-[\w.-]*$/;

export const asText = (field: string): string => (FORMULA.test(field) && !PLAIN_NAME.test(field) ? `'${field}` : field);

/** Undoes `asText`. */
export const fromText = (field: string): string => (field[0] === "'" && FORMULA.test(field) ? field.slice(1) : field);
