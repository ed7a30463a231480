"""The loss terms of one training step. Equation numbers are those of the VGGSKCCT paper."""
from dataclasses import dataclass

import torch
from torch.nn.functional import binary_cross_entropy, mse_loss


@dataclass
class Batch:
    """Strong clips come first, then weak, then unlabelled. Magnitudes and labels are unmixed."""

    magnitudes: torch.Tensor  # [clips, time, mel]
    strong: torch.Tensor  # [strong clips, frames, classes]
    weak: torch.Tensor  # [weak clips, classes]
    partners: list  # for each clip, the index of another of its kind, or None
    shares: list

    @property
    def is_mixed(self):
        return any(partner is not None for partner in self.partners)

    def mix(self, values, first_clip=0):
        """Eq. 11, on rows that belong to consecutive clips from `first_clip` on."""
        rows = []
        for clip, row in enumerate(values, first_clip):
            partner, share = self.partners[clip], self.shares[clip]
            rows.append(row if partner is None else share * row + (1 - share) * values[partner - first_clip])
        return torch.stack(rows)


def to_features(magnitudes):
    """Decibels scaled to 0..1 within each clip, as [clips, 1, time, mel]."""
    decibels = (20 * magnitudes.clamp(min=1e-5).log10()).clamp(-50, 80)
    low, high = decibels.amin((1, 2), keepdim=True), decibels.amax((1, 2), keepdim=True)
    return ((decibels - low) / (high - low + 1e-8))[:, None]


def supervised_terms(student, batch):
    """Eq. 3."""
    strong_end = len(batch.strong)
    weak_end = strong_end + len(batch.weak)
    return {
        "strong": binary_cross_entropy(student["frames"][:strong_end], batch.mix(batch.strong).clamp(0, 1)),
        "weak": binary_cross_entropy(
            student["clips"][strong_end:weak_end], batch.mix(batch.weak, strong_end).clamp(0, 1)
        ),
    }


def side_branch_terms(student):
    """The student's half of eq. 7, or MDTC's agreement between branches. Both branches learn."""
    terms = {}
    if "branchClips" in student:
        terms["clipBranch"] = mse_loss(student["clips"], student["branchClips"])
    if "auxiliaryFrames" in student:
        terms["auxiliaryFrames"] = mse_loss(student["frames"], student["auxiliaryFrames"])
        terms["auxiliaryClips"] = mse_loss(student["clips"], student["auxiliaryClips"])
    return terms


def mean_teacher_terms(student, teacher):
    """Eq. 4, and the teacher's half of eq. 7, which has no gradient."""
    terms = {
        "frameConsistency": mse_loss(student["frames"], teacher["frames"]),
        "clipConsistency": mse_loss(student["clips"], teacher["clips"]),
    }
    if "branchClips" in teacher:
        terms["teacherClipBranch"] = mse_loss(teacher["clips"], teacher["branchClips"])
    return terms


def distillation_terms(student, pretrained):
    """Eq. 9."""
    return {
        "frameDistillation": mse_loss(student["frames"], pretrained["frames"]),
        "clipDistillation": mse_loss(student["clips"], pretrained["clips"]),
    }


def interpolation_terms(student, pretrained_on_unmixed, batch):
    """ICT: cross-entropy trains the student, and squared error the pre-trained teacher.

    Cross-entropy is linear in its target, so it would push the teacher's predictions to 0 or 1.
    """
    terms = {}
    for name, output in (("frameDistillation", "frames"), ("clipDistillation", "clips")):
        target = batch.mix(pretrained_on_unmixed[output])
        student_loss = binary_cross_entropy(student[output], target.detach())
        teacher_loss = mse_loss(student[output].detach(), target)
        # The bracket is zero, so it adds a gradient and leaves the reported value alone.
        terms[name] = student_loss + (teacher_loss - teacher_loss.detach())
    return terms


def loss_terms(batch, features, student, teacher=None, pretrained=None, ict=False):
    """Runs the models on the mixed clips' `features`. A frozen `pretrained` has parameters that need no gradient."""
    predictions = student.train()(features)
    terms = supervised_terms(predictions, batch) | side_branch_terms(predictions)
    if teacher is not None:
        with torch.no_grad():
            targets = teacher.train()(features)
        terms |= mean_teacher_terms(predictions, targets)
    if pretrained is not None:
        pretrained.eval()
        if ict and batch.is_mixed:
            terms |= interpolation_terms(predictions, pretrained(to_features(batch.magnitudes)), batch)
        else:
            terms |= distillation_terms(predictions, pretrained(features))
    return terms


def weighted_total(terms, weights):
    return sum(weights[name] * value for name, value in terms.items())
