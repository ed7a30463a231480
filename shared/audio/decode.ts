// Turns an audio file into mono samples at a given rate.
import { joinFloats } from '../util/vectors.js';
import { AudioFile } from './audio-file.js';
import { Resampler, soxrVersion } from './resample.js';
import { sndfileVersion, unreadable } from './sound-file.js';

/** Each block overwrites the last. */
export function* resampled(blocks: Iterable<Float32Array>, from: number, to: number): Generator<Float32Array> {
  const resampler = new Resampler(from, to);
  try {
    for (const block of blocks) yield* resampler.push(block);
    yield* resampler.push(null);
  } finally {
    resampler.close();
  }
}

export const audioVersions = (): string => `${sndfileVersion()}, ${soxrVersion()}`;

const MAX_SECONDS = 3600;
/** Anything else is a damaged header, and would be resampled for hours. */
export const [LOWEST_RATE, HIGHEST_RATE] = [1000, 2_000_000];

function* blocksAt(file: AudioFile, path: string, sampleRate: number): Generator<Float32Array> {
  if (file.sampleRate < LOWEST_RATE || file.sampleRate > HIGHEST_RATE) {
    throw unreadable(path, `its header gives ${file.sampleRate} Hz, outside ${LOWEST_RATE} to ${HIGHEST_RATE}`);
  }
  const blocks = file.monoBlocks();
  yield* file.sampleRate === sampleRate ? blocks : resampled(blocks, file.sampleRate, sampleRate);
}

/** What a file holds. All but its rate and channels grow as it is read, and `length` counts samples at its own rate. */
export type Heard = Pick<
  AudioFile,
  'sampleRate' | 'channels' | 'length' | 'peak' | 'isCutShort' | 'byFfmpeg' | 'notes'
>;

/** Mono audio of any length at `sampleRate`, or else at its own. Each block overwrites the last. */
export function* streamAudio(
  path: string,
  sampleRate: number | undefined,
  onOpen: (heard: Heard) => void,
): Generator<Float32Array> {
  const file = new AudioFile(path);
  try {
    onOpen(file);
    yield* blocksAt(file, path, sampleRate ?? file.sampleRate);
  } finally {
    file.close();
  }
}

/** `streamAudio` for a data set's clip, whose labels are for all of it. Without `sampleRate` it keeps its own. */
export function* streamClip(
  path: string,
  sampleRate?: number,
  onOpen?: (heard: Heard) => void,
): Generator<Float32Array> {
  let file!: Heard;
  yield* streamAudio(path, sampleRate, (opened) => {
    file = opened;
    onOpen?.(opened);
  });
  if (file.isCutShort) throw unreadable(path, 'it is cut short');
}

function cutFrom(
  blocks: Iterable<Float32Array>,
  path: string,
  sampleRate: number,
  onset: number,
  offset: number,
): Float32Array {
  const [first, end] = [onset, offset].map((seconds) => Math.round(seconds * sampleRate));
  const parts: Float32Array[] = [];
  let length = 0;
  for (const block of blocks) {
    if (length + block.length > first) parts.push(block.slice(Math.max(0, first - length), end - length));
    if ((length += block.length) >= end) break;
    if (length - first > MAX_SECONDS * sampleRate) throw unreadable(path, 'it is longer than the limit of an hour');
  }
  return joinFloats(parts);
}

/** Mono audio at `sampleRate`, in one piece: all of it, or what lies between two times. */
export const decodeAudio = (path: string, sampleRate: number, { onset = 0, offset = Infinity } = {}): Float32Array =>
  cutFrom(streamClip(path, sampleRate), path, sampleRate, onset, offset);

/**
 * The same without decoding all that comes before, for listening. In a compressed format the samples may differ a
 * little from `decodeAudio`'s, so no features are made from them.
 */
export function seekAudio(
  path: string,
  sampleRate: number,
  { onset, offset }: Record<'onset' | 'offset', number>,
): Float32Array {
  // Both rates have a sample at a whole second. The second before lets the decoder and the resampler settle.
  const file = new AudioFile(path, Math.max(0, Math.floor(onset) - 1));
  try {
    const start = file.skipped / file.sampleRate;
    return cutFrom(blocksAt(file, path, sampleRate), path, sampleRate, onset - start, offset - start);
  } finally {
    file.close();
  }
}
