# The baseline's method with a narrow model and coarse features: it trains in a minute on a CPU.
extends: baseline
epochs: 12
rampupEpochs: 2
learningRate: 0.004
features: { window: 1024, hop: 512, mels: 32 }
model:
  widths: [16, 32, 32]
  pooling: [[2, 4], [1, 4], [1, 2]]
  gruUnits: 32
  gruLayers: 1
  dropout: 0.1
