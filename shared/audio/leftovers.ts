// libsndfile stops without a word where a header says that the audio ends. Joined files outlast that, and so do MP3
// files that give no length, and WAV files that pass 4 GiB or whose recorder stopped before it updated the header.
import { readSync } from 'node:fs';

/** Less than this is no audio worth the name. */
const LEAST_BYTES = 4096;

/** Anything but another chunk, a tag or padding. */
const AFTER_WAV = /^(?!\0?[\w ]{4}|ID3|TAG|\0*$)/;

/** What unread audio looks like, by libsndfile's number for the container. */
export const UNREAD_AUDIO: Partial<Record<number, RegExp>> = {
  0x010000: AFTER_WAV,
  0x130000: AFTER_WAV,
  0x200000: /OggS/,
  0x230000: /^(?!APETAGEX|LYRICSBEGIN|\0*$)/,
};

/** `descriptor` stands where libsndfile stopped. */
export function hasLeftovers(descriptor: number, unread: RegExp): boolean {
  // An Ogg page is shorter than this.
  const rest = Buffer.allocUnsafe(2 ** 16);
  const length = readSync(descriptor, rest);
  return length >= LEAST_BYTES && unread.test(rest.toString('latin1', 0, length));
}
