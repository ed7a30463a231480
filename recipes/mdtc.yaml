# Li, Hu et al. (DCASE 2022): a GELU CRNN with multi-dilation time convolutions and an auxiliary branch.
extends: baseline
features: { hop: 255 }
model: { type: mdtc, dilations: [1, 2, 4, 8], hiddenWidth: 256, auxiliaryPooling: attention }
augment:
  mixup: { unlabelled: true }
  filter: { kind: linear }
  cutout: { count: 4, share: 0.125 }
losses: { auxiliaryFrames: 2, auxiliaryClips: 2 }
