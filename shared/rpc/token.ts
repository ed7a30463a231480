import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { InputError, messageOf } from '../errors.js';

export const newToken = (): string => randomBytes(24).toString('hex');

function readTokenFile(file: string): string {
  try {
    return readFileSync(file, 'utf8');
  } catch (error) {
    throw new InputError(`cannot read the token: ${messageOf(error)}`);
  }
}

/** From a file or SEDFLEET_TOKEN, and never from a command line, which other users can see. */
export function readToken(file?: string): string {
  const token = (file === undefined ? process.env.SEDFLEET_TOKEN : readTokenFile(file))?.trim();
  if (token === undefined) throw new InputError("give the coordinator's token with --token-file or SEDFLEET_TOKEN");
  if (!/^[!-~]{8,512}$/.test(token)) throw new InputError('a token is 8 to 512 ASCII characters without spaces');
  return token;
}
