# Data: the ISBI 2015 cephalometric challenge (Wang et al., Medical Image Analysis 31, 2016), from its organisers.
# Reduce the images to a third (645 x 800), put the mean of the two clinicians' 19 points in a PTS file for each,
# scaled as (x + 0.5) / 3 - 0.5, and name the folder with --root.
version: 1
description: Nineteen named points on lateral cephalograms, and the angles that orthodontists read from them.
root: ../data/cephalogram

sources:
  xray:
    images: images/{case}.jpg
    landmarks: landmarks/{case}.pts
    spacing: 0.3
    # In file order. Nodes and measures may then use the names.
    names: [sella, nasion, orbitale, porion, a_point, b_point, pogonion, menton, gnathion, gonion,
            lower_incisor, upper_incisor, upper_lip, lower_lip, subnasale, soft_pogonion, pns, ans, articulare]

nodes:
  skull_base: {kind: generic, landmarks: [sella, nasion, orbitale, porion, articulare]}
  upper_jaw: {kind: generic, landmarks: [a_point, upper_incisor, pns, ans]}
  lower_jaw: {kind: generic, landmarks: [b_point, pogonion, menton, gnathion, gonion, lower_incisor]}
  face: {kind: generic, landmarks: [upper_lip, lower_lip, subnasale, soft_pogonion]}
  layout: {kind: connecting, connects: [skull_base, upper_jaw, lower_jaw, face]}
  head: {kind: supervising, children: [skull_base, upper_jaw, lower_jaw, face, layout]}

measures:
  sna: angle(sella, nasion, a_point)
  snb: angle(sella, nasion, b_point)
  anb: sna - snb
  lower_face_height: distance(ans, menton)
