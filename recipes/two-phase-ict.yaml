# Two-phase training, with interpolation consistency in the second phase.
extends: two-phase
stages:
  phaseTwo:
    augment: { mixup: { unlabelled: true } }
    teachers: { pretrained: { ict: true } }
