# Li, Hu et al. (DCASE 2022), table 1: each model without and with the real strong clips.
repeats: 3
space:
  realStrong: { values: [false, true] }
  recipe: { values: [baseline, mdtc, mdtc-avg] }
