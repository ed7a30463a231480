# Huang, Liu and Chen (2023): one VGG block and four residual selective-kernel blocks, on clips padded to 12 s.
extends: baseline
features: { clipSeconds: 12 }
model:
  type: vggsk
  widths: [32, 64, 128, 128, 128]
  pooling: [[2, 4], [2, 4], [1, 2], [1, 2], [1, 2]]
  bottleneck: 32
