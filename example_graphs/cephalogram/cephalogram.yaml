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

# The face looks to the picture's right. Norms differ between populations, so put in those of your own.
measures:
  # Steiner's angles, within 2 degrees of his norms, and the skeletal class.
  sna: {value: "angle(sella, nasion, a_point)", normal: [80, 84]}
  snb: {value: "angle(sella, nasion, b_point)", normal: [78, 82]}
  anb: {value: sna - snb, normal: [0, 4]}
  skeletal_class: {classes: {II: anb > 4, III: anb < 0}, otherwise: I}
  sn_mandibular_plane: angle(nasion - sella, gnathion - gonion)

  # Against the Frankfort plane: Tweed's mandibular plane angle, and Downs's facial angle and Y axis.
  _frankfort: orbitale - porion
  fma: {value: "angle(_frankfort, menton - gonion)", normal: [22, 28]}
  growth_pattern: {classes: {vertical: fma > 28, horizontal: fma < 22}, otherwise: average}
  facial_angle: angle(_frankfort, nasion - pogonion)
  y_axis: angle(_frankfort, gnathion - sella)

  # Jarabak's ratio, and the lips in front of the line from subnasale to the chin.
  face_height_ratio: {value: "100 * distance(sella, gonion) / distance(nasion, menton)", unit: "%", normal: [62, 65]}
  upper_lip_protrusion: signed_distance_to_line(upper_lip, subnasale, soft_pogonion)
  lower_lip_protrusion: signed_distance_to_line(lower_lip, subnasale, soft_pogonion)
  lower_face_height: distance(ans, menton)
