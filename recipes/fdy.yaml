# Nam et al. (2022): a CRNN with frequency dynamic convolutions.
extends: baseline
model: { type: fdy, widths: [32, 64, 128, 256, 256, 256, 256], gruUnits: 256, basisKernels: 4, temperature: 31 }
augment:
  filter: { kind: step }
  timeShift: { seconds: 1.44 }
  timeMask: { share: [0.05, 0.2] }
