import { InputError } from './errors.js';

/** HOST:PORT, with an IPv6 host in brackets. */
export function splitAddress(address: string): { host: string; port: number } {
  const [, bracketed, plain, port] = /^(?:\[([\da-f:.]+)\]|([\w.-]+)):(\d{1,5})$/i.exec(address) ?? [];
  if (!(Number(port) < 2 ** 16)) throw new InputError('an address is HOST:PORT, such as 127.0.0.1:7070');
  return { host: bracketed ?? plain, port: Number(port) };
}
