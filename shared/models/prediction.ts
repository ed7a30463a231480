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
  private readonly program: Compiled<{ weights: tf.Tensor; first: tf.Tensor[]; second: tf.Tensor[] }, keyof Scores>;

  constructor(runtime: Runtime, recipe: Recipe, classCount: number) {
    const network = Network.of(recipe, classCount);
    this.program = jit(
      runtime,
      ({ weights, first, second }) => {
        const batches = [first, second].filter(({ length }) => length > 0);
        const scores = batches.map((clips) => scoresOf(network, weights, tf.stack(clips)));
        const joined = (name: keyof Scores): tf.Tensor => tf.concat(scores.map((own) => own[name]));
        return { frames: joined('frames'), clips: joined('clips') };
      },
      { precision: recipe.precision },
    );
  }

  /** Each of `excerpts` is [time, mels]. */
  run(
    { device, threads }: { device: Device['kind']; threads: number },
    weights: DeviceTensor,
    excerpts: DeviceTensor[],
  ): Scores {
    const batch = predictionBatch(device);
    // A GRU's loop keeps one thread busy, so a second batch's convolutions run beside it.
    const size = device === 'cpu' && threads > 1 ? 2 * batch : batch;
    const results: Record<keyof Scores, DeviceTensor>[] = [];
    for (let start = 0; start < excerpts.length; start += size) {
      const clips = Array.from({ length: size }, (_, index) => excerpts[start + index] ?? excerpts[start]);
      results.push(this.program({ weights, first: clips.slice(0, batch), second: clips.slice(batch) }));
    }
    const gather = (name: keyof Scores): Float32Array => {
      const parts = results.map((result) => take(result[name]));
      return joinFloats(parts).subarray(0, (excerpts.length * parts[0].length) / size);
    };
    return { frames: gather('frames'), clips: gather('clips') };
  }
}
