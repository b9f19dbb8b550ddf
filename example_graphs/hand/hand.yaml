# Data: synthetic phantoms. From the project's folder:
#   modelgraph phantoms hand example_graphs/data/hand
version: 1
description: The wrist and the joints of five digits, on synthetic radiographs.
root: ../data/hand

sources:
  xray:
    images: images/{case}.png
    landmarks: landmarks/{case}.pts
    spacing: 0.36

defaults:
  generic: {outline: open}

nodes:
  wrist: {kind: generic, landmarks: 0..3}
  # From the base of the metacarpal, through each joint, to the tip.
  thumb: {kind: generic, landmarks: 4..7}
  finger: {kind: generic, landmarks: 8..27, split: [index, middle, ring, little]}
  layout: {kind: connecting, connects: [wrist, thumb, finger]}
  hand: {kind: supervising, children: [wrist, thumb, finger, layout]}

stages:
  - {name: whole hand, optimize: hand}
  # A thumb moves freely, so it gets a last look by itself.
  - {name: thumb alone, optimize: thumb}

measures:
  finger_length: length(finger)  # one column for each finger
  wrist_width: distance(wrist[0], wrist[3])
