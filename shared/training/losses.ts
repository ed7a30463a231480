import * as tf from '../engine/tfjs.js';
import { stopGradient } from '../engine/ops.js';
import type { Outputs, Prediction } from '../models/pass.js';
import type { LossName } from '../recipe/schema.js';

export interface Labels {
  /** [strong clips, frames, classes], for the shard's first clips. */
  strong: tf.Tensor;
  /** [weak clips, classes], for those after them. */
  weak: tf.Tensor;
}

/** The recipe's schema sees to it that what a term reads is there. */
export interface LossInputs {
  student: Outputs;
  teacher?: Outputs;
  pretrained?: Prediction;
  labels: Labels;
  /** With ICT: 1 on a mixed batch, or 0. */
  interpolating?: tf.Tensor;
}

export interface LossTerm {
  /** Its weight follows the ramp. */
  ramped: boolean;
  /** The term is the mean of these over the whole batch. */
  elements(inputs: LossInputs): tf.Tensor;
}

/** As PyTorch's: logarithms are floored at -100, and the gradient stays finite at 0 and 1. Targets get none. */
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

const squaredError = (a: tf.Tensor, b: tf.Tensor): tf.Tensor => a.sub(b).square();

const agreement = (pair: (inputs: LossInputs) => [tf.Tensor, tf.Tensor]): LossTerm => ({
  ramped: true,
  elements: (inputs) => squaredError(...pair(inputs)),
});

/**
 * The squared error, which trains both models. On ICT's mixed batches cross-entropy holds the student instead. That
 * is linear in its target and would drive a tuned teacher to 0 or 1, so the teacher keeps the squared error's gradient.
 */
const distillation = (level: keyof Prediction): LossTerm => ({
  ramped: true,
  elements({ student: { [level]: student }, pretrained, interpolating }) {
    const plain = squaredError(student, pretrained![level]);
    if (!interpolating) return plain;
    const forTeacher = squaredError(stopGradient(student), pretrained![level]);
    const interpolated = binaryCrossEntropy(student, pretrained![level]).add(forTeacher.sub(stopGradient(forTeacher)));
    return interpolated.mul(interpolating).add(plain.mul(tf.sub(1, interpolating)));
  },
});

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
  frameConsistency: agreement(({ student, teacher }) => [student.frames, teacher!.frames]),
  clipConsistency: agreement(({ student, teacher }) => [student.clips, teacher!.clips]),
  clipBranch: agreement(({ student }) => [student.clips, student.clipBranch!]),
  // No gradient reaches a mean teacher, so this is reported and changes nothing.
  teacherClipBranch: agreement(({ teacher }) => [teacher!.clips, teacher!.clipBranch!]),
  auxiliaryFrames: agreement(({ student }) => [student.frames, student.auxiliary!.frames]),
  auxiliaryClips: agreement(({ student }) => [student.clips, student.auxiliary!.clips]),
  frameDistillation: distillation('frames'),
  clipDistillation: distillation('clips'),
};
