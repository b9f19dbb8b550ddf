# Data: as for chest.yaml.
version: 1
description: The chest, trading accuracy and robustness for speed.
root: ../data/chest

start: mean    # no search: every image must be framed as the training images are
robust: false  # occluders are not discounted

sources:
  xray:
    images: images/{case}.jpg
    landmarks: landmarks/{case}.pts
    spacing: 0.35

nodes:
  # One node, so one look at each scale, and only two scales.
  chest:
    kind: generic
    shape: {modes: 40, residual: false}
    appearance: {model: regression, scales: 2}
