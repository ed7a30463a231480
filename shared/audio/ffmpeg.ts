// Decodes with FFmpeg what libsndfile cannot, a block at a time.
import { spawn, type ChildProcess } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { closeSync, openSync, readSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import koffi from 'koffi';
import { ffmpegProgram } from '../native/ffmpeg.js';
import { messageOf } from '../util/errors.js';
import { BLOCK_SAMPLES, unreadable } from './sound-file.js';

/**
 * FFmpeg's readers, by how a file begins. It may use no other, so it follows no playlist, and a file that is no audio
 * does not have it installed.
 */
/* eslint-disable no-control-regex */
const READERS: Record<string, RegExp> = {
  mov: /^.{4}(ftyp|moov|mdat|wide|free|skip)/s,
  matroska: /^\x1aE\xdf\xa3/,
  wav: /^(RIFF|RIFX|RF64|BW64).{4}WAVE/s,
  avi: /^RIFF.{4}AVI /s,
  w64: /^riff/,
  aiff: /^FORM.{4}AIF/s,
  caf: /^caff/,
  ogg: /^OggS/,
  asf: /^0&\xb2u/,
  flv: /^FLV\x01/,
  mpeg: /^\0\0\x01\xba/,
  mpegts: /^(.{4})?G(.{187}|.{191})G(.{187}|.{191})G/s,
  amr: /^#!AMR/,
  wv: /^wvpk/,
  ape: /^MAC /,
  tta: /^TTA1/,
  'ac3,eac3': /^\x0bw/,
  'mp3,aac,flac': /^(ID3|fLaC|\xff[\xe0-\xfd])/,
};
/* eslint-enable no-control-regex */
const START_BYTES = 512;

/** Undefined for what is no container of audio, or no more than the header of one. */
export function readersFor(path: string): string | undefined {
  const start = Buffer.alloc(START_BYTES);
  let file: number | undefined;
  try {
    if (!statSync(path).isFile() || readSync((file = openSync(path, 'r')), start) < START_BYTES) return undefined;
  } catch (error) {
    throw unreadable(path, messageOf(error));
  } finally {
    if (file !== undefined) closeSync(file);
  }
  return Object.keys(READERS).find((name) => READERS[name].test(start.toString('latin1')));
}

// Decoding is synchronous, and Node has neither a pipe nor a wait for a process that is.
const libc = koffi.load('libc.so.6');
const pipe = libc.func('int pipe2(_Out_ int *ends, int flags)');
const waitFor = libc.func('int waitid(int kind, int id, void *info, int options)');
const O_CLOEXEC = 0x80000;
const [P_PID, WEXITED, WNOWAIT, CLD_EXITED] = [1, 4, 0x1000000, 1];

/** Waits for its end, and leaves it for Node to collect. */
function hasSucceeded(child: ChildProcess): boolean {
  if (child.exitCode !== null || child.signalCode !== null) return child.exitCode === 0;
  const info = Buffer.alloc(128);
  const failure = waitFor(P_PID, child.pid, info, WEXITED | WNOWAIT);
  return !failure && info.readInt32LE(8) === CLD_EXITED && info.readInt32LE(24) === 0;
}

/** Sun's AU has the plainest header that gives a rate and channels, and needs no length. */
const OUTPUT = '-map 0:a:0 -map_metadata -1 -c:a pcm_f32be -f au pipe:1'.split(' ');
const AU_HEADER_BYTES = 24;
const CUT_SHORT = /partial file|ended prematurely/i;
/** FFmpeg 8.0 says this of WebM files that are whole. */
const HARMLESS = /^Error parsing Opus packet header/;

export class FfmpegFile {
  readonly sampleRate: number;
  readonly channels: number;
  /** These are known at the end. */
  isCutShort = false;
  complaint?: string;
  private readonly child: ChildProcess;
  private readonly output: number;
  /** A file with no name, since a pipe that nobody reads would stop FFmpeg. */
  private readonly log: number;

  /** `begun` is the form of what libsndfile has read of it. A WAV file is then read past its header's length. */
  constructor(
    private readonly path: string,
    readers: string,
    begun?: { sampleRate: number; channels: number },
    fromSeconds = 0,
  ) {
    let program: string;
    try {
      program = ffmpegProgram();
    } catch (error) {
      throw unreadable(path, `it needs FFmpeg, and ${messageOf(error)}`);
    }
    const [input, ends] = [openSync(path, 'r'), [0, 0]];
    const log = join(tmpdir(), `sedfleet-ffmpeg-${randomUUID()}`);
    this.log = openSync(log, 'wx+', 0o600);
    rmSync(log);
    if (pipe(ends, O_CLOEXEC) !== 0) throw new Error(`cannot make a pipe: error ${koffi.errno()}`);
    // It gets the open file and never its name, which it could take for an option or an address.
    const source = [
      ...['-nostdin', '-v', 'error', '-threads', '1', '-protocol_whitelist', 'file', '-format_whitelist', readers],
      ...(begun && readers === 'wav' ? ['-ignore_length', '1'] : []),
      ...(fromSeconds > 0 ? ['-ss', `${fromSeconds}`] : []),
      ...['-i', 'file:/proc/self/fd/3'],
      ...(begun ? ['-ar', `${begun.sampleRate}`, '-ac', `${begun.channels}`] : []),
    ];
    this.child = spawn(program, [...source, ...OUTPUT], { stdio: ['ignore', ends[1], this.log, input] });
    // One that did not start gives no output, which is reported below.
    this.child.on('error', () => {});
    this.output = ends[0];
    for (const descriptor of [input, ends[1]]) closeSync(descriptor);

    const header = Buffer.alloc(AU_HEADER_BYTES);
    if (this.fill(header) < AU_HEADER_BYTES) {
      const failure = this.failure();
      this.close();
      throw failure;
    }
    this.fill(Buffer.alloc(header.readUInt32BE(4) - AU_HEADER_BYTES));
    [this.sampleRate, this.channels] = [header.readUInt32BE(16), header.readUInt32BE(20)];
  }

  /** Interleaved, after the first `skipped` frames. Each block overwrites the last. */
  *blocks(skipped = 0): Generator<Float32Array> {
    const { channels } = this;
    const block = new Float32Array(BLOCK_SAMPLES - (BLOCK_SAMPLES % channels));
    const bytes = Buffer.from(block.buffer);
    for (let first = skipped, frames; (frames = Math.floor(this.fill(bytes) / 4 / channels)) > 0; first -= frames) {
      bytes.swap32();
      if (first < frames) yield block.subarray(Math.max(0, first) * channels, frames * channels);
    }
    if (!hasSucceeded(this.child)) throw this.failure();
    const complaints = this.complaints().filter((line) => !HARMLESS.test(line));
    this.isCutShort = complaints.some((line) => CUT_SHORT.test(line));
    this.complaint = complaints[0];
  }

  close(): void {
    this.child.kill('SIGKILL');
    closeSync(this.output);
    closeSync(this.log);
  }

  /** Gives fewer bytes only at the end. */
  private fill(bytes: Buffer): number {
    let filled = 0;
    for (let count = 1; count > 0 && filled < bytes.length; filled += count) {
      count = readSync(this.output, bytes, filled, bytes.length - filled, null);
    }
    return filled;
  }

  private complaints(): string[] {
    const start = Buffer.alloc(2 ** 16);
    const lines = start.toString('utf8', 0, readSync(this.log, start, 0, start.length, 0)).split('\n');
    return lines.map((line) => line.replace(/^(\[.*?\] *)+|file:\/proc\/self\/fd\/3:? ?/g, '').trim()).filter(Boolean);
  }

  private failure(): Error {
    const [cause = 'it ended without a word'] = this.complaints();
    return unreadable(this.path, /matches no streams/.test(cause) ? 'it has no audio track' : `FFmpeg: ${cause}`);
  }
}
