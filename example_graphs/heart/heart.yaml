# Data: synthetic phantoms. From the project's folder:
#   modelgraph phantoms heart example_graphs/data/heart
# Real pairs of this kind are in MS-CMRSeg (Zhuang, IEEE TPAMI 41, 2019), from the challenge's organisers.
version: 1
description: A clear cine MR slice guides a faint late-enhancement slice of the same heart, on synthetic phantoms.
root: ../data/heart

# Name the slices of one stack p01-s1, p01-s2 and so on. Each phantom is a stack of one slice.
subjects: ^[^-]+

# Cases pair by {case}. One frame says that the two scans line up, at least roughly.
sources:
  cine:
    images: cine/images/{case}.png
    landmarks: cine/landmarks/{case}.pts
    spacing: 0.75
    frame: scanner
  lge:
    images: lge/images/{case}.png
    landmarks: lge/landmarks/{case}.pts
    spacing: 0.75
    frame: scanner

nodes:
  cine_wall: {kind: generic, source: cine, landmarks: 0..47, split: [inner, outer], outline: closed}
  cine_right: {kind: generic, source: cine, landmarks: 48..63, outline: open}
  cine_heart: {kind: supervising, children: [cine_wall, cine_right]}

  lge_wall: {kind: generic, source: lge, landmarks: 0..47, split: [inner, outer], outline: closed}
  lge_right: {kind: generic, source: lge, landmarks: 48..63, outline: open}
  lge_heart: {kind: supervising, children: [lge_wall, lge_right]}

  # A connection between supervisors. Give fit one source alone, and it predicts the other.
  same_heart: {kind: connecting, connects: [cine_heart, lge_heart]}
  patient: {kind: supervising, children: [cine_heart, lge_heart, same_heart]}

measures:
  myocardium_area: area(lge_wall_outer) - area(lge_wall_inner)
  lv_diameter: 2 * radius(cine_wall_inner)
  wall_thickness: radius(cine_wall_outer) - radius(cine_wall_inner)

  # Simpson's rule for slices 10 mm apart, and muscle of 1.05 g/mL. fit writes each subject's totals to sums.csv.
  lv_volume: {value: area(cine_wall_inner) * 10 / 1000, unit: mL, sum: true}
  lv_mass: {value: (area(cine_wall_outer) - area(cine_wall_inner)) * 10 / 1000 * 1.05, unit: g, sum: true}
