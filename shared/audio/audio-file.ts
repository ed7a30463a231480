// An audio file as mono samples. libsndfile reads it as far as it can, and FFmpeg the rest.
import { FfmpegFile, readersFor } from './ffmpeg.js';
import { Mono } from './mono.js';
import { SoundFile, UnknownFormat, unreadable } from './sound-file.js';

/** Half a minute at 16 kHz, and 2 MiB. */
const SCALE_BLOCKS = 16;

function open(path: string, fromSeconds: number): SoundFile | FfmpegFile {
  try {
    return new SoundFile(path);
  } catch (error) {
    const readers = error instanceof UnknownFormat && readersFor(path);
    if (!readers) throw error;
    return new FfmpegFile(path, readers, undefined, fromSeconds);
  }
}

export class AudioFile {
  readonly sampleRate: number;
  readonly channels: number;
  /** The frames that are passed over without being read. They may be fewer than were asked for. */
  readonly skipped: number;
  /** As by a download that broke off. It is known at the end. */
  isCutShort = false;
  private readonly first: SoundFile | FfmpegFile;
  private rest?: FfmpegFile;
  private readonly mono: Mono;
  private readonly remarks: string[] = [];

  constructor(
    private readonly path: string,
    fromSeconds = 0,
  ) {
    this.first = open(path, fromSeconds);
    ({ sampleRate: this.sampleRate, channels: this.channels } = this.first);
    const wanted = Math.round(fromSeconds * this.sampleRate);
    if (this.first instanceof SoundFile) this.first.skipTo(wanted);
    this.skipped = this.first instanceof SoundFile ? this.first.length : wanted;
    this.mono = new Mono(
      path,
      this.channels,
      this.first instanceof SoundFile && !this.first.isFloat ? 0 : SCALE_BLOCKS,
    );
  }

  /** Of the mono samples read so far. */
  get length(): number {
    return this.mono.length;
  }

  get peak(): number {
    return this.mono.peak;
  }

  /** It is known at the end. */
  get byFfmpeg(): boolean {
    return (this.rest ?? this.first) instanceof FfmpegFile;
  }

  /** What was odd about the file, though it could be read. */
  get notes(): string[] {
    return [...this.remarks, ...this.mono.notes];
  }

  /** To the end, whatever the header says. Each block overwrites the last. */
  *monoBlocks(): Generator<Float32Array> {
    const { first, mono, path } = this;
    for (const block of first.blocks()) yield* mono.push(block);
    if (first instanceof SoundFile && first.hasMore) {
      for (const block of this.blocksAfter(first)) yield* mono.push(block);
    }
    yield* mono.end();
    this.isCutShort = (this.rest ?? first).isCutShort;
    if (first instanceof FfmpegFile && first.complaint && !this.isCutShort) {
      this.remarks.push(`${path} is damaged, so parts may be missing and later times early (${first.complaint})`);
    }
  }

  close(): void {
    this.first.close();
    this.rest?.close();
  }

  private *blocksAfter({ length, container }: SoundFile): Generator<Float32Array> {
    const { path, sampleRate, channels } = this;
    this.rest = new FfmpegFile(path, container!, { sampleRate, channels });
    const overrun = `goes on past the ${(length / sampleRate).toFixed(1)} s that its header gives`;
    let hasMore = false;
    for (const block of this.rest.blocks(length)) {
      hasMore = true;
      yield block;
    }
    if (hasMore) this.remarks.push(`${path} ${overrun}, and is read to its end`);
    // Other bytes may follow an MP3 file, but a page of Ogg is audio.
    else if (container === 'ogg') throw unreadable(path, `it ${overrun}, in another format; split it there`);
  }
}
