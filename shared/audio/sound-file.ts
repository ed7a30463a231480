// Reads whatever libsndfile does, a block at a time.
import { closeSync, openSync, readSync, statSync } from 'node:fs';
import koffi from 'koffi';
import { audioLibraries } from '../native/libraries.js';
import { InputError, messageOf } from '../util/errors.js';

/** The largest magnitude, or NaN if a sample is. */
export function peakOf(samples: Float32Array): number {
  let peak = 0;
  for (let at = 0; at < samples.length; at++) {
    const size = Math.abs(samples[at]);
    if (size <= peak) continue;
    if (Number.isNaN(size)) return NaN;
    peak = size;
  }
  return peak;
}

// libsndfile stops without a word where a header says that the audio ends. Joined files outlast that, and so do MP3
// files that give no length, and WAV files that pass 4 GiB or whose recorder stopped before it updated the header.

/** Less than this is no audio worth the name. */
const LEAST_BYTES = 4096;

/** Anything but another chunk, a tag or padding. */
const AFTER_WAV = /^(?!\0?[\w ]{4}|ID3|TAG|\0*$)/;

interface Container {
  /** FFmpeg's name for it. */
  name: string;
  /** What unread audio looks like. */
  unread: RegExp;
}

/** By libsndfile's numbers. */
const OUTLASTING: Partial<Record<number, Container>> = {
  0x010000: { name: 'wav', unread: AFTER_WAV },
  0x130000: { name: 'wav', unread: AFTER_WAV },
  0x200000: { name: 'ogg', unread: /OggS/ },
  0x230000: { name: 'mp3', unread: /^(?!APETAGEX|LYRICSBEGIN|\0*$)/ },
};

/** `descriptor` stands where libsndfile stopped. */
function hasLeftovers(descriptor: number, unread: RegExp): boolean {
  // An Ogg page is shorter than this.
  const rest = Buffer.allocUnsafe(2 ** 16);
  const length = readSync(descriptor, rest);
  return length >= LEAST_BYTES && unread.test(rest.toString('latin1', 0, length));
}

const sndfile = koffi.load(audioLibraries.path('lib/libsndfile.so.1'));

koffi.struct('SF_INFO', {
  frames: 'int64',
  samplerate: 'int',
  channels: 'int',
  format: 'int',
  sections: 'int',
  seekable: 'int',
});
const open = sndfile.func('void *sf_open(const char *path, int mode, _Out_ SF_INFO *info)');
const openDescriptor = sndfile.func('void *sf_open_fd(int descriptor, int mode, _Out_ SF_INFO *info, int closes)');
const readFrames = sndfile.func('int64 sf_readf_float(void *file, float *frames, int64 count)');
const seek = sndfile.func('int64 sf_seek(void *file, int64 frames, int whence)');
const errorCode = sndfile.func('int sf_error(void *file)');
const errorText = sndfile.func('const char *sf_strerror(void *file)');
const command = sndfile.func('int sf_command(void *file, int command, void *data, int size)');
const close = sndfile.func('int sf_close(void *file)');
export const sndfileVersion: () => string = sndfile.func('const char *sf_version_string()');

const [SFM_READ, SFC_GET_LOG_INFO, SEEK_SET] = [0x10, 0x1001, 0];
const [CONTAINER_MASK, HEADERLESS] = [0x0fff0000, 0x040000];
const [ENCODING_MASK, FLOATS] = [0xffff, [0x0006, 0x0007]];
/** Small enough to stay in the processor's cache from decoding to resampling. */
export const BLOCK_SAMPLES = 2 ** 15;
/** What a program writes to a pipe claims about this many bytes or more, as it cannot know. */
const UNKNOWN_SIZE = 0x7f000000;

export const unreadable = (path: string, cause: string): InputError =>
  new InputError(`cannot read the audio in ${path}: ${cause}`);

export class UnknownFormat extends InputError {}

export class SoundFile {
  readonly sampleRate: number;
  readonly channels: number;
  readonly isFloat: boolean;
  /** FFmpeg's name for it, if it is one that may outlast its header. */
  readonly container?: string;
  /** The frames read so far. */
  length = 0;
  /** These are known at the end: it broke off as a download may, or it goes on where libsndfile stops. */
  isCutShort = false;
  hasMore = false;
  private readonly claimedLength: number;
  private readonly file: unknown;
  /** To see how far libsndfile has read. */
  private readonly watch?: { descriptor: number; unread: RegExp };

  constructor(private readonly path: string) {
    let isFile: boolean;
    try {
      isFile = statSync(path).isFile();
    } catch (error) {
      throw unreadable(path, messageOf(error));
    }
    const info = { frames: 0, samplerate: 0, channels: 0, format: 0 };
    this.file = open(path, SFM_READ, info);
    if (!this.file) throw new UnknownFormat(unreadable(path, errorText(null)).message);
    // Where it knows no header, libsndfile takes some extensions to mean 8 kHz mono.
    if ((info.format & CONTAINER_MASK) === HEADERLESS) {
      this.close();
      throw unreadable(path, 'it has no header to give its rate and channels');
    }
    const { name, unread } = OUTLASTING[info.format & CONTAINER_MASK] ?? {};
    if (unread && isFile) {
      const descriptor = openSync(path, 'r');
      const watched = openDescriptor(descriptor, SFM_READ, {}, 0);
      // An MP3 file with bytes before its first frame is known by its name alone.
      if (watched) {
        close(this.file);
        [this.file, this.watch] = [watched, { descriptor, unread }];
      } else closeSync(descriptor);
    }
    this.sampleRate = info.samplerate;
    this.channels = info.channels;
    this.isFloat = FLOATS.includes(info.format & ENCODING_MASK);
    this.container = name;
    this.claimedLength = Number(info.frames);
  }

  /** Before any reading, moves as near to a frame as the header allows. A format that cannot be sought stays put. */
  skipTo(frame: number): void {
    const wanted = Math.min(frame, this.claimedLength - 1);
    if (wanted > 0) this.length = Math.max(0, Number(seek(this.file, wanted, SEEK_SET)));
  }

  /** Interleaved. Each block overwrites the last. */
  *blocks(): Generator<Float32Array> {
    const { file, path, channels } = this;
    const block = new Float32Array(BLOCK_SAMPLES);
    for (;;) {
      // Asked for more than there is, libsndfile would move past the audio's end.
      const wanted = Math.min(Math.floor(block.length / channels), this.claimedLength - this.length);
      const count = Number(readFrames(file, block, wanted));
      if (errorCode(file) !== 0) throw unreadable(path, errorText(file));
      if (count === 0) break;
      this.length += count;
      yield block.subarray(0, count * channels);
    }
    // What follows a header that gives no length at all is audio, even if it begins with silence.
    if (this.watch) this.hasMore = hasLeftovers(this.watch.descriptor, this.length === 0 ? /^/ : this.watch.unread);
    this.isCutShort = this.endedEarly();
  }

  /** libsndfile reads what there is, and tells only its log. */
  private endedEarly(): boolean {
    const buffer = Buffer.alloc(2048);
    const log = buffer.toString('latin1', 0, command(this.file, SFC_GET_LOG_INFO, buffer, buffer.length));
    const [, claimed, found] =
      /^ *(?:data|SSND|[Rr]iff(?: size)?) : (\d+) \(should be (\d+)\)/m.exec(log)?.map(Number) ?? [];
    if (claimed < UNKNOWN_SIZE) return found < 0.99 * claimed;
    // An MP3 file's length is only an estimate, unless it has the header that tells of a variable rate.
    if (/bitrate mode *: (variable|average)/.test(log)) return this.length < 0.99 * this.claimedLength;
    return log.includes('lacks an end-of-stream');
  }

  close(): void {
    close(this.file);
    if (this.watch) closeSync(this.watch.descriptor);
  }
}
