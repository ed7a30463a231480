import { joinFloats } from '../bytes.js';
import { resampled, soxrVersion } from './resample.js';
import { sndfileVersion, SoundFile, unreadable } from './sound-file.js';

export const audioVersions = (): string => `${sndfileVersion()}, ${soxrVersion()}`;

const MAX_SECONDS = 3600;
/** Anything else is a damaged header, and would be resampled for hours. */
const [LOWEST_RATE, HIGHEST_RATE] = [1000, 2_000_000];

/** Mono audio of any length at `sampleRate`. Each block overwrites the last. */
export function* streamAudio(path: string, sampleRate: number): Generator<Float32Array> {
  const file = new SoundFile(path);
  try {
    if (file.sampleRate < LOWEST_RATE || file.sampleRate > HIGHEST_RATE) {
      throw unreadable(path, `its header gives ${file.sampleRate} Hz, outside ${LOWEST_RATE} to ${HIGHEST_RATE}`);
    }
    const blocks = file.monoBlocks();
    yield* file.sampleRate === sampleRate ? blocks : resampled(blocks, file.sampleRate, sampleRate);
  } finally {
    file.close();
  }
}

/** `streamAudio` for a caller that keeps something of every block. */
export function* streamClip(path: string, sampleRate: number): Generator<Float32Array> {
  let length = 0;
  for (const block of streamAudio(path, sampleRate)) {
    length += block.length;
    if (length > MAX_SECONDS * sampleRate) throw unreadable(path, 'it is longer than the limit of an hour');
    yield block;
  }
}

/** Mono audio at `sampleRate`, whole. */
export const decodeAudio = (path: string, sampleRate: number): Float32Array =>
  joinFloats(Array.from(streamClip(path, sampleRate), (block) => block.slice()));
