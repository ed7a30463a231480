// Runs saved models on this machine, for `evaluate` and `detect`.
import { availableParallelism } from 'node:os';
import type { Clip } from '../../shared/data/desed.js';
import { findDevices, type DeviceChoice } from '../../shared/engine/devices.js';
import { prepareEngine } from '../../shared/engine/launch.js';
import { InputError } from '../../shared/errors.js';
import type { ClipFeatures } from '../../shared/features/catalogue.js';
import { prepareFeatures, type Preparation } from '../../shared/features/prepare.js';
import type { PostProcessing } from '../../shared/postprocess/settings.js';
import { frameSeconds } from '../../shared/recipe/schema.js';
import { readModel, type ModelFile } from '../../shared/storage/model-file.js';
import type { FrameScores } from '../../shared/tables/frame-scores.js';
import { startEngine } from '../../shared/training/engine.js';
import type { WeightsName } from '../../shared/training/state.js';
import { predictClips, type Predict } from '../run/scoring.js';

/** Averages frame scores. Models with different clip lengths can differ by a frame at the end, which is dropped. */
function averaged(members: FrameScores[]): FrameScores {
  const shortest = members.reduce((a, b) => (b.values.length < a.values.length ? b : a));
  const values = shortest.values.map(
    (_, at) => members.reduce((sum, member) => sum + member.values[at], 0) / members.length,
  );
  return { boundaries: shortest.boundaries, values };
}

/** One model, or several with the same classes and frame rate. */
export class Ensemble {
  readonly classes: string[];
  /** The first model's. */
  readonly weights: WeightsName;
  readonly postProcessing?: PostProcessing;
  private readonly models: ModelFile[];

  constructor(paths: string[], weights?: WeightsName) {
    this.models = paths.map(readModel).map((model) => ({ ...model, use: weights ?? model.use }));
    const [first] = this.models;
    this.models.forEach(({ classes, recipe, vectors, use }, index) => {
      if (!vectors[use]) throw new InputError(`${paths[index]} holds no ${use}`);
      if (JSON.stringify(classes) !== JSON.stringify(first.classes)) {
        throw new InputError(`${paths[index]} has other classes than ${paths[0]}`);
      }
      if (frameSeconds(recipe) !== frameSeconds(first.recipe)) {
        throw new InputError(`${paths[index]} has another frame rate than ${paths[0]}`);
      }
    });
    this.classes = first.classes;
    this.weights = first.use;
    this.postProcessing = first.postProcessing?.[first.use];
  }

  async predict(
    clips: Pick<Clip, 'name' | 'path'>[],
    choice: DeviceChoice,
    onProgress: Preparation['onProgress'],
  ): Promise<{ scores: Map<string, FrameScores>; features: Map<string, ClipFeatures> }> {
    const [device] = await findDevices(choice);
    await prepareEngine(device);
    const threads = availableParallelism();
    const engine = startEngine(device, threads);
    const members: Map<string, FrameScores>[] = [];
    let features = new Map<string, ClipFeatures>();
    try {
      for (const { recipe, classes, vectors, use } of this.models) {
        features = await prepareFeatures(
          clips.map(({ path }) => path),
          recipe.features,
          { device, onProgress },
        );
        const job = {
          recipe,
          classCount: classes.length,
          stepsPerEpoch: 1,
          priorSteps: 0,
          threads,
          device: device.kind,
        };
        await engine.call('hold', { [use]: vectors[use] });
        const predict: Predict = (excerpts) => engine.call('predict', { job, weights: use, excerpts });
        members.push(await predictClips({ recipe, classes, features, predict }, clips));
      }
    } finally {
      engine.close();
    }
    return {
      features,
      scores: new Map(clips.map(({ name }) => [name, averaged(members.map((member) => member.get(name)!))])),
    };
  }
}
