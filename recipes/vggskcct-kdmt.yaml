# "1-pass": VGGSKCCT learns from its mean teacher and from a frozen RepVGG together (eq. 9 and 10).
stages:
  teacher: { extends: repvgg }
  phaseOne:
    extends: vggskcct
    teachers: { pretrained: { from: teacher } }
    losses: { frameDistillation: 2, clipDistillation: 2 }
