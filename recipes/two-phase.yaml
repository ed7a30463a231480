# After the 1-pass training, a second phase in which the pre-trained teacher learns too.
extends: vggskcct-kdmt
stages:
  phaseTwo:
    continues: phaseOne
    epochs: 50
    teachers: { pretrained: { tune: 0.1 } }
