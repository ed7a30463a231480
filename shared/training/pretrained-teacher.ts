// The distillation teacher. It runs in evaluation mode, on clips that mixup alone has touched.
// B: a shard's clips; U: its sources; K: classes.
import * as tf from '../engine/tfjs.js';
import { modelInput } from '../features/mel.js';
import { INFERENCE, Network } from '../models/network.js';
import type { Prediction } from '../models/pass.js';
import { outputFrames, type Recipe } from '../recipe/schema.js';
import { blend } from './mixup.js';
import type { Cast } from './plan.js';

/** Its predictions need no gradient and depend on one slot each, so they are made apart from the step and kept. */
export const predictsApart = ({ teachers: { pretrained } }: Recipe): boolean =>
  !!pretrained && !pretrained.tune && !pretrained.ict;

/** A teacher with shorter clips has heard all of the audio, and the student's further frames are padding. */
function fitFrames(frames: tf.Tensor, length: number): tf.Tensor {
  const missing = length - frames.shape[1]!;
  return missing > 0
    ? tf.pad(frames, [
        [0, 0],
        [0, missing],
        [0, 0],
      ])
    : frames.slice([0, 0], [-1, length]);
}

/** For the slots that `mixing` [B, U] describes. With ICT it predicts the sources and mixes its predictions. */
export function pretrainedPrediction(
  cast: Cast,
  weights: tf.Tensor[],
  sources: tf.Tensor[],
  mixing: tf.Tensor,
): Prediction {
  const { ict } = cast.recipe.teachers.pretrained!;
  const magnitudes = tf.stack(sources);
  const input = modelInput(ict ? magnitudes : blend(mixing, magnitudes));
  const outputs = Network.of(cast.pretrained!, cast.classCount).apply(weights, input, INFERENCE);
  const [frames, clips] = [outputs.frames, outputs.clips].map((scores) => (ict ? blend(mixing, scores) : scores));
  return { frames: fitFrames(frames, outputFrames(cast.recipe)), clips };
}

/** One [frames + 1, K] for each clip, with the clip's own scores last. */
export const packPrediction = ({ frames, clips }: Prediction): tf.Tensor[] =>
  tf.concat([frames, clips.expandDims(1)], 1).unstack();

export function unpackPrediction(packed: tf.Tensor[]): Prediction {
  const [frames, clips] = tf.stack(packed).split([packed[0].shape[0] - 1, 1], 1);
  return { frames, clips: clips.squeeze([1]) };
}
