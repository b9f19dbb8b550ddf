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
  right_hip_bone: {kind: generic, landmarks: 0..38, outline: closed}
  right_foramen: {kind: generic, landmarks: 39..47, outline: closed}
  right_femur: {kind: generic, landmarks: 48..73, outline: open}
  left_hip_bone: {kind: generic, landmarks: 74..112, outline: closed}
  left_foramen: {kind: generic, landmarks: 113..121, outline: closed}
  left_femur: {kind: generic, landmarks: 122..147, outline: open}
  # How they sit together.
  layout:
    kind: connecting
    connects: [right_hip_bone, right_foramen, right_femur, left_hip_bone, left_foramen, left_femur]
  # What is optimised together.
  pelvis:
    kind: supervising
    children: [right_hip_bone, right_foramen, right_femur, left_hip_bone, left_foramen, left_femur, layout]

groups:
  right_head: {landmarks: 56..63}
  left_head: {landmarks: 130..137}

measures:
  right_head_diameter: 2 * radius(right_head)
  left_head_diameter: 2 * radius(left_head)
  head_distance: distance(circle_center(right_head), circle_center(left_head))
  # From the centre of the head, through the neck, and down the shaft.
  _right_neck: mean(xray[55], xray[65])
  _right_shaft: mean(xray[48], xray[73]) - mean(xray[52], xray[71])
  right_neck_shaft_angle: angle(circle_center(right_head) - _right_neck, _right_shaft)
