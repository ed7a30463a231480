// Plays a clip from any time. The sound comes a few seconds at a time, so a long recording starts at once.
import { ask } from './session.js';

const WAV_HEADER_BYTES = 44;
/** A piece that is due at once is given this long to begin cleanly. */
const LEAD_SECONDS = 0.02;
const START_MILLISECONDS = 10_000;

export class Player {
  error?: string;
  private context?: AudioContext;
  private playing?: AbortController;
  /** The last two, with their times in the clip and on the context's clock. */
  private pieces: { onset: number; due: number; seconds: number }[] = [];
  private rest?: number;

  /** `pathFrom` gives the API's path for the sound from a time on. */
  constructor(
    private readonly pathFrom: (onset: number) => string,
    private readonly sampleRate: number,
    private readonly onChange: () => void,
  ) {}

  get isPlaying(): boolean {
    return this.playing !== undefined;
  }

  /** Undefined until it has played. */
  get time(): number | undefined {
    const now = this.context?.currentTime ?? 0;
    const piece = this.pieces.findLast(({ due }) => due <= now);
    return piece ? piece.onset + Math.min(piece.seconds, now - piece.due) : this.rest;
  }

  play(onset: number, offset: number): void {
    this.pause();
    const playing = (this.playing = new AbortController());
    [this.rest, this.error] = [onset, undefined];
    // At the sound's own rate, as pieces that are resampled one by one would click where they meet.
    this.stream((this.context ??= new AudioContext({ sampleRate: this.sampleRate })), onset, offset, playing.signal)
      .catch(({ message }) => playing.signal.aborted || (this.error = message))
      .finally(() => playing.signal.aborted || this.pause());
    this.onChange();
  }

  pause(): void {
    this.playing?.abort();
    [this.rest, this.playing, this.pieces] = [this.time, undefined, []];
    this.onChange();
  }

  close(): void {
    this.playing?.abort();
    void this.context?.close();
  }

  private async stream(context: AudioContext, from: number, offset: number, signal: AbortSignal): Promise<void> {
    const { sampleRate } = this;
    void context.resume();
    setTimeout(() => {
      if (signal.aborted || context.state === 'running') return;
      this.error = 'The browser plays no sound. It may have no output, or may block sound from this page.';
      this.pause();
    }, START_MILLISECONDS);
    let [onset, due, before] = [Math.floor(from * sampleRate) / sampleRate, 0, Promise.resolve<unknown>(undefined)];
    while (offset - onset > 1 / sampleRate) {
      const bytes = await (await ask(this.pathFrom(onset), { signal })).arrayBuffer();
      if (bytes.byteLength <= WAV_HEADER_BYTES) break;
      const source = new AudioBufferSourceNode(context, { buffer: await context.decodeAudioData(bytes) });
      signal.throwIfAborted();
      const seconds = Math.min(source.buffer!.duration, offset - onset);
      due = Math.max(due, Math.ceil((context.currentTime + LEAD_SECONDS) * sampleRate) / sampleRate);
      source.connect(context.destination);
      source.start(due, 0, seconds);
      const stop = (): void => source.stop();
      signal.addEventListener('abort', stop);
      const ended = new Promise((resolve) => (source.onended = resolve));
      this.pieces = [...this.pieces.slice(-1), { onset, due, seconds }];
      // One piece is fetched ahead of the one that is heard.
      await before;
      before = ended.then(() => signal.removeEventListener('abort', stop));
      [onset, due] = [onset + seconds, due + seconds];
    }
    await before;
  }
}
