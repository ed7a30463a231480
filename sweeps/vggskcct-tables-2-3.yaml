# Huang, Liu and Chen (2023), tables 2 and 3: what the selective kernels and the clip-level branch each add.
repeats: 3
space:
  recipe: { values: [baseline, vggsk, vggskcct] }
