# The DCASE 2021 and 2022 Task 4 baseline: a CRNN with a mean teacher and mixup, at half the official batch size.
seed: 42
epochs: 200
rampupEpochs: 50
learningRate: 0.001
batch: { strong: 6, weak: 6, unlabelled: 12 }
features: { sampleRate: 16000, clipSeconds: 10, window: 2048, hop: 256, mels: 128, minHz: 0, maxHz: 8000 }
model:
  type: crnn
  widths: [16, 32, 64, 128, 128, 128, 128]
  pooling: [[2, 2], [2, 2], [1, 2], [1, 2], [1, 2], [1, 2], [1, 2]]
  gruUnits: 128
  gruLayers: 2
  dropout: 0.5
augment:
  mixup: { probability: 0.5, alpha: 0.2 }
teachers:
  mean: { decay: 0.999, lags: true }
losses: { strong: 1, weak: 1, frameConsistency: 2, clipConsistency: 2 }
