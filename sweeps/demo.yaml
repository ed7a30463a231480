# What `npm start` runs: a small teacher and phase one, shared by four settings of phase two.
recipe: two-phase-ict
set:
  epochs: 6
  rampupEpochs: 1
  learningRate: 0.006
  features: { clipSeconds: 10, window: 1024, hop: 512, mels: 32 }
  model: { widths: [8, 16, 16], pooling: [[2, 4], [1, 4], [1, 2]], gruUnits: 16, gruLayers: 1, dropout: 0.1 }
  phaseTwo.epochs: 2
space:
  phaseTwo.learningRate: { values: [0.001, 0.004] }
  phaseTwo.teachers.pretrained.tune: { values: [0.1, 0.5] }
