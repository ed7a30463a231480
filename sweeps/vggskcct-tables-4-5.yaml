# Huang, Liu and Chen (2023), tables 4 and 5: distillation. The RepVGG row is also the last two rows' teacher.
repeats: 3
space:
  recipe: { values: [vggskcct, repvgg, vggskcct-kd, vggskcct-kdmt] }
