# Searches what the paper leaves open about the second phase. All trials share one teacher and one phase one.
recipe: two-phase-ict
search: { method: tpe, trials: 30 }
stopping: { minEpochs: 5 }
space:
  phaseTwo.learningRate: { log: [1.0e-4, 3.0e-3] }
  phaseTwo.teachers.pretrained.tune: { log: [0.01, 1] }
  phaseTwo.losses.frameDistillation: { log: [0.25, 8] }
