# "2-pass": VGGSKCCT learns from a frozen RepVGG, without a mean teacher.
extends: vggskcct-kdmt
stages:
  phaseOne:
    teachers: { mean: null }
    losses: { frameConsistency: null, clipConsistency: null, teacherClipBranch: null }
