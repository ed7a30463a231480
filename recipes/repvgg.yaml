# VGGSK with a RepVGG unit in place of each selective-kernel block: the pre-trained teacher.
extends: vggsk
model: { type: repvgg, bottleneck: null }
