# Data: synthetic phantoms, as for pelvis.yaml.
extends: m3.yaml
description: M4. M3 finds the structures, then M2 refines each by itself, on synthetic phantoms.

stages:
  - optimize: pelvis
  - optimize: [right_femur, right_head, left_femur, left_head, brim, hip_bones]
