# Data: the JSRT radiographs (Shiraishi et al., AJR 174, 2000) with the SCR outlines (van Ginneken, Stegmann and Loog,
# Medical Image Analysis 10, 2006). They are for research and education, and may not be passed on: get them from their
# makers. Store the images at 1024 x 1024, with the 166 points of each in a PTS file, and name the folder with --root.
version: 1
description: Lungs, heart and clavicles on PA chest radiographs.
root: ../data/chest

sources:
  xray:
    images: images/{case}.jpg
    landmarks: landmarks/{case}.pts
    spacing: 0.35

defaults:
  generic: {outline: closed}

nodes:
  right_lung: {kind: generic, landmarks: 0..43}
  left_lung: {kind: generic, landmarks: 44..93}
  heart: {kind: generic, landmarks: 94..119}
  right_clavicle: {kind: generic, landmarks: 120..142}
  left_clavicle: {kind: generic, landmarks: 143..165}
  # The clavicles are faint, and borrow their position from the lungs.
  layout:
    kind: connecting
    connects: [right_lung, left_lung, heart, right_clavicle, left_clavicle]
  thorax:
    kind: supervising
    children: [right_lung, left_lung, heart, right_clavicle, left_clavicle, layout]

measures:
  cardiothoracic_ratio: width(heart) / width(right_lung, left_lung)
  lung_area: area(right_lung) + area(left_lung)
