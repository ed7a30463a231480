// A model's scores for mel magnitudes, as validation, `evaluate`, `detect` and `export` all compute them.
import * as tf from '../engine/tfjs.js';
import { joinFloats } from '../bytes.js';
import { predictionBatch, type Device } from '../engine/devices.js';
import { jit, type Compiled } from '../engine/jit.js';
import { take, type DeviceTensor, type Runtime } from '../engine/runtime.js';
import { modelInput } from '../features/mel.js';
import type { Recipe } from '../recipe/schema.js';
import { INFERENCE, Network } from './network.js';

/** Scores for some excerpts: [excerpts, frames, classes] and [excerpts, classes]. */
export interface Scores {
  frames: Float32Array;
  clips: Float32Array;
}

/** `magnitudes` is [clips, time, mels]. */
export function scoresOf(network: Network, weights: tf.Tensor, magnitudes: tf.Tensor): Record<keyof Scores, tf.Tensor> {
  const { frames, clips } = network.apply(network.unpack(weights), modelInput(magnitudes), INFERENCE);
  return { frames, clips };
}

export class Prediction {
  private readonly program: Compiled<{ weights: tf.Tensor; clips: tf.Tensor[] }, keyof Scores>;

  constructor(runtime: Runtime, recipe: Recipe, classCount: number) {
    const network = Network.of(recipe, classCount);
    this.program = jit(runtime, ({ weights, clips }) => scoresOf(network, weights, tf.stack(clips)), {
      precision: recipe.precision,
    });
  }

  /** Each of `excerpts` is [time, mels]. */
  run(device: Device['kind'], weights: DeviceTensor, excerpts: DeviceTensor[]): Scores {
    const size = predictionBatch(device);
    const batches: Record<keyof Scores, DeviceTensor>[] = [];
    for (let first = 0; first < excerpts.length; first += size) {
      const clips = Array.from({ length: size }, (_, index) => excerpts[first + index] ?? excerpts[first]);
      batches.push(this.program({ weights, clips }));
    }
    const gather = (name: keyof Scores): Float32Array => {
      const parts = batches.map((batch) => take(batch[name]));
      return joinFloats(parts).subarray(0, (excerpts.length * parts[0].length) / size);
    };
    return { frames: gather('frames'), clips: gather('clips') };
  }
}
