# Data: synthetic phantoms. From the project's folder:
#   modelgraph phantoms spine example_graphs/data/spine
# For your own radiographs, mark each vertebra's corners: upper left, upper right, lower left, lower right.
version: 1
description: Seventeen vertebrae and the Cobb angle, on synthetic radiographs.
root: ../data/spine

sources:
  xray:
    images: images/{case}.png
    landmarks: landmarks/{case}.pts
    spacing: 0.6

nodes:
  # One node for each run of four landmarks: vertebra_T1 to vertebra_L5.
  vertebra:
    kind: generic
    landmarks: 0..67
    split: [T1, T2, T3, T4, T5, T6, T7, T8, T9, T10, T11, T12, L1, L2, L3, L4, L5]
    outline: [0, 1, 3, 2]
  # Each vertebra is modelled relative to the one above, so few cases cover many curves.
  column: {kind: connecting, connects: [vertebra], scheme: pairs, edges: chain}
  spine: {kind: supervising, children: [vertebra, column]}

measures:
  # One value for each vertebra: the slope of its two end plates together.
  _tilt: signed_angle(vector(1, 0), vertebra[1] - vertebra[0] + vertebra[3] - vertebra[2])
  cobb_angle: max(_tilt) - min(_tilt)
