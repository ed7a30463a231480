import pLimit from 'p-limit';
import { streamAudio } from '../audio/decode.js';
import { InputError } from '../errors.js';
import { AudioWindows } from '../features/windows.js';
import { Spectrogram } from '../pictures/spectrogram.js';
import { detectWith } from '../postprocess/apply.js';
import { defaultPostProcessing, type PostProcessing } from '../postprocess/settings.js';
import type { SoundEvent } from '../tables/labels.js';
import { allFinite } from '../training/vectors.js';
import type { Member } from './engine-process.js';
import type { Engines } from './engines.js';
import { averaged, type Ensemble } from './ensemble.js';
import { Blend, spacingOf, type ClipScores } from './overlap.js';

export interface DetectOptions {
  /** Also keep an overview of the audio, for `detectionPicture`. */
  spectrogram?: boolean;
  /** Hears how many seconds have been read. */
  onProgress?(seconds: number): void;
}

export interface Detection {
  /** The audio's length. */
  seconds: number;
  /** By onset. */
  events: SoundEvent[];
  /** Before post-processing, with a column for each of the model's classes. */
  scores: ClipScores;
  spectrogram?: Spectrogram;
}

/** Finds events in audio files. Calls may overlap, and short files are quicker when they do. */
export class Detector {
  readonly classes: string[];
  private readonly postProcessing: PostProcessing;
  /** Files are read one after another, so that memory does not grow with the number of calls. */
  private readonly decoding = pLimit(1);

  constructor(
    private readonly ensemble: Ensemble,
    private readonly engines: Engines,
  ) {
    this.classes = ensemble.classes;
    this.postProcessing = ensemble.postProcessing ?? defaultPostProcessing(ensemble.classes.length);
  }

  /** Takes any length, rate and number of channels. A file that cannot be read is an `InputError`, and harms no other. */
  async detect(path: string, options: DetectOptions = {}): Promise<Detection> {
    const heard = await Promise.all(
      this.ensemble.members.map((member, index) => this.listen(path, member, index === 0 ? options : {})),
    );
    const scores = averaged(heard.map((member) => member.scores));
    if (!allFinite(scores.values as Float32Array)) {
      throw new InputError(`the samples in ${path} are far too large to be audio`);
    }
    return { ...heard[0], events: detectWith(this.postProcessing, this.classes, scores), scores };
  }

  close(): void {
    this.engines.close();
  }

  private async listen(path: string, member: Member, options: DetectOptions): Promise<Omit<Detection, 'events'>> {
    const { recipe, classCount } = member;
    const blend = new Blend(recipe, classCount);
    const spectrogram = options.spectrogram ? new Spectrogram(recipe.features) : undefined;
    // Windows are taken in order, whichever engine answers first.
    let taken: Promise<unknown> = Promise.resolve();
    const seconds = await this.decoding(async () => {
      const audio = streamAudio(path, recipe.features.sampleRate);
      const windows = new AudioWindows(audio, recipe.features, spacingOf(recipe));
      let failed = false;
      for (const { firstFrame, samples } of windows) {
        taken = Promise.all([this.engines.score(member, samples, options.spectrogram), taken]).then(([window]) => {
          blend.add(firstFrame, window);
          spectrogram?.add(firstFrame, window.magnitudes);
        });
        taken.catch(() => (failed = true));
        options.onProgress?.(windows.seconds);
        await this.engines.room();
        if (failed) break;
      }
      return windows.seconds;
    });
    await taken;
    return { seconds, scores: blend.upTo(seconds), ...(spectrogram && { spectrogram }) };
  }
}
