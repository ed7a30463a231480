# Huang, Liu and Chen (2023), tables 6 and 7: a second phase, with and without ICT. The first row is their phase one.
repeats: 3
space:
  recipe: { values: [vggskcct-kdmt, two-phase, two-phase-ict] }
