# The demo's graph. Copy it, change it, and compare the two with `modelgraph evaluate`.
version: 1
name: synthetic_pelvis
description: Both hips and the pelvis on synthetic AP radiographs.
root: phantoms

sources:
  xray:
    images: images/{case}.png
    landmarks: landmarks/{case}.pts
    spacing: 0.52

nodes:
  # Six structures. Each learns its own shape and appearance.
  right_femur: {kind: generic, landmarks: 0..7, outline: closed}
  right_head: {kind: generic, landmarks: 8..15, outline: closed}
  left_femur: {kind: generic, landmarks: 16..23, outline: closed}
  left_head: {kind: generic, landmarks: 24..31, outline: closed}
  brim: {kind: generic, landmarks: 32..47, outline: closed}
  hip_bones: {kind: generic, landmarks: 48..67, outline: closed}
  # How they sit together.
  layout:
    kind: connecting
    connects: [right_femur, right_head, left_femur, left_head, brim, hip_bones]
  # What is optimised together.
  pelvis:
    kind: supervising
    children: [right_femur, right_head, left_femur, left_head, brim, hip_bones, layout]

measures:
  right_head_diameter: 2 * radius(right_head)
  left_head_diameter: 2 * radius(left_head)
  head_distance: distance(circle_center(right_head), circle_center(left_head))
