import * as tf from '@tensorflow/tfjs';
import type { Prediction } from '../models/pass.js';
import type { LossName } from '../recipe/schema.js';
import type { Labels } from './batch.js';

export interface LossInputs {
  student: Prediction;
  teacher: Prediction;
  labels: Labels;
}

export interface LossTerm {
  /** Its weight follows the ramp. */
  ramped: boolean;
  /** The term is the mean of these over the whole batch. */
  elements(inputs: LossInputs): tf.Tensor;
}

/** As PyTorch's: logarithms are floored at -100, and the gradient stays finite at 0 and 1. */
export const binaryCrossEntropy = (probabilities: tf.Tensor, targets: tf.Tensor): tf.Tensor =>
  tf.customGrad((...inputs) => {
    const [p, save] = inputs as [tf.Tensor, tf.GradSaveFunc];
    save([p, targets]);
    const flooredLog = (x: tf.Tensor): tf.Tensor => x.log().maximum(-100);
    return {
      value: targets
        .sub(1)
        .mul(flooredLog(tf.sub(1, p)))
        .sub(targets.mul(flooredLog(p))),
      gradFunc: (dy: tf.Tensor, [p, y]: tf.Tensor[]) => dy.mul(p.sub(y)).div(p.mul(tf.sub(1, p)).maximum(1e-12)),
    };
  })(probabilities);

export const lossTerms: Record<LossName, LossTerm> = {
  strong: {
    ramped: false,
    elements: ({ student, labels: { strong } }) => binaryCrossEntropy(student.frames.slice(0, strong.shape[0]), strong),
  },
  weak: {
    ramped: false,
    elements: ({ student, labels: { strong, weak } }) =>
      binaryCrossEntropy(student.clips.slice(strong.shape[0], weak.shape[0]), weak),
  },
  frameConsistency: { ramped: true, elements: ({ student, teacher }) => student.frames.sub(teacher.frames).square() },
  clipConsistency: { ramped: true, elements: ({ student, teacher }) => student.clips.sub(teacher.clips).square() },
};
