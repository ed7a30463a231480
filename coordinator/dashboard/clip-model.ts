// Runs a model over held-out clips as `evaluate` does: on their cached features, in the same windows.
import type { Clip } from '../../shared/data/dataset.js';
import { framesOf } from '../../shared/data/stretches.js';
import { prepareFeatures } from '../../shared/executor/prepare-features.js';
import type { Hold } from '../../shared/features/budget.js';
import type { ClipFeatures } from '../../shared/features/catalogue.js';
import { BACKBONE_INPUT, sampleSettings } from '../../shared/features/samples.js';
import { digestOf, type Ensemble } from '../../shared/inference/ensemble.js';
import { openEnsemble } from '../../shared/inference/load.js';
import { frameTime, WindowMerger } from '../../shared/inference/overlap.js';
import type { ExecutorPool } from '../../shared/inference/pool.js';
import { windowsOf, type ScoredClip } from '../../shared/inference/scoring.js';
import type { Track } from '../../shared/metrics/decode.js';
import { defaultPostProcessing, type PostProcessing } from '../../shared/metrics/postprocess/settings.js';
import { timePooling, type FeatureSettings, type Recipe } from '../../shared/recipe/schema.js';
import type { FrameScores } from '../../shared/tables/frame-scores.js';
import { InputError } from '../../shared/util/errors.js';
import { sha256 } from '../../shared/util/hash.js';
import { NUMERICS_VERSION } from '../../shared/util/release.js';
import type { Report } from './background.js';
import type { HeldOut } from './held-out.js';
import { ScoreFile } from './score-file.js';

const WINDOWS_AT_ONCE = 32;

export interface Prepared {
  /** By path. */
  features: Map<string, ClipFeatures>;
  /** Throws why the clip cannot be heard, if it cannot. */
  framesOf(clip: Clip): ScoredClip;
}

export class ClipModel {
  readonly classes: string[];
  readonly recipe: Recipe;
  readonly postProcessing: PostProcessing;
  private readonly digest: string;

  constructor(
    private readonly ensemble: Ensemble,
    private readonly pool: ExecutorPool,
  ) {
    this.classes = ensemble.classes;
    this.recipe = ensemble.members[0].recipe;
    this.postProcessing = ensemble.postProcessing ?? defaultPostProcessing(this.classes.length);
    this.digest = digestOf(ensemble);
  }

  /** Training has left most of the features in the cache. */
  async prepare(clips: Clip[], hold: Hold, report: Report): Promise<Prepared> {
    const { features: settings, model } = this.recipe;
    const [unreadable, unwanted] = [new Map<string, string>(), new AbortController()];
    function onProgress(done: number, total: number): void {
      try {
        report({ doing: 'Reading the audio', share: done / total });
      } catch (error) {
        unwanted.abort(error);
      }
    }
    const prepared = (own: FeatureSettings) =>
      prepareFeatures([...new Set(clips.map(({ path }) => path))], own, {
        ...{ device: this.pool.device, hold, onProgress, signal: unwanted.signal },
        onUnreadable: (path, message) => unreadable.set(path, message),
      });
    const features = await prepared(settings);
    const samples = model.backbone && (await prepared(sampleSettings(settings)));
    return {
      features,
      framesOf(clip) {
        const { name, path } = clip;
        if (unreadable.has(path)) throw new InputError(unreadable.get(path));
        const frames = framesOf(clip, features.get(path)!, settings);
        if (frames.seconds <= 0) throw new InputError(`${path} ends before this stretch of it begins`);
        return {
          name,
          ...frames,
          backbones: samples && { [BACKBONE_INPUT]: { samples: samples.get(path)!.features } },
        };
      },
    };
  }

  /** From the cache if they are there. `onDone` hears of each further share of the clip. */
  async score(clip: ScoredClip, onDone: (share: number) => void): Promise<ScoreFile> {
    const name = sha256(JSON.stringify([this.digest, NUMERICS_VERSION, { ...clip, name: undefined }]));
    const file = new ScoreFile(name, this.classes.length, Math.ceil(clip.frames / timePooling(this.recipe)));
    if (file.find()) onDone(1);
    else await file.write(this.predict(clip, onDone));
    return file;
  }

  /** The tracks of a clip's classes, which are read one at a time. */
  tracksOf(file: ScoreFile, seconds: number): (column: number) => Track {
    const timeOf = (_: unknown, frame: number): number => Math.min(frameTime(this.recipe, frame), seconds);
    const boundaries = Float64Array.from({ length: file.frames + 1 }, timeOf);
    return (column) => ({ boundaries, scores: new Float64Array(file.read(column, 0, file.frames)) });
  }

  close(): void {
    this.pool.close();
  }

  private async *predict(clip: ScoredClip, onDone: (share: number) => void): AsyncGenerator<FrameScores> {
    const { recipe, pool, ensemble } = this;
    const [merger, windows] = [new WindowMerger(recipe, this.classes.length), windowsOf(recipe, clip)];
    const startOf = (index: number): number => windows[index].firstFrame - (clip.firstFrame ?? 0);
    for (let first = 0; first < windows.length; first += WINDOWS_AT_ONCE) {
      if (first > 0) yield merger.take(startOf(first) / timePooling(recipe));
      const some = windows.slice(first, first + WINDOWS_AT_ONCE);
      const scores = await Promise.all(some.map((window) => pool.score(ensemble.members[0], window)));
      scores.forEach((own, index) => merger.add(startOf(first + index), own));
      onDone(some.length / windows.length);
    }
    yield merger.upTo(clip.seconds);
  }
}

const open = new Map<string, { model: Promise<ClipModel>; users: number }>();

/** On the CPU, as a GPU's memory is the workers'. The model stays open for the next clip, until another is wanted. */
export async function withModel<Value>(held: HeldOut, work: (model: ClipModel) => Promise<Value>): Promise<Value> {
  const key = `${held.modelPath} ${held.modelStamp}`;
  for (const [other, { model, users }] of open) {
    if (other === key || users > 0) continue;
    open.delete(other);
    (await model).close();
  }
  const opening = async (): Promise<ClipModel> => {
    const { ensemble, pool } = await openEnsemble([held.modelPath], { device: 'cpu' });
    return new ClipModel(ensemble, pool);
  };
  const entry = open.get(key) ?? { model: opening(), users: 0 };
  open.set(key, entry);
  entry.users++;
  try {
    return await work(
      await entry.model.catch((error) => {
        open.delete(key);
        throw error;
      }),
    );
  } finally {
    entry.users--;
  }
}
