# Data: synthetic phantoms, as for pelvis.yaml.
extends: pelvis.yaml
description: M3. An affine topology model drives six texture models, on synthetic phantoms.
start: mean
robust: false

defaults:
  generic:
    shape: {modes: 5, residual: false}
    appearance: {model: texture, modes: 3, similarity: mi}
    deformation: euclidean
    optimizer: {method: simplex, iterations: 300}

nodes:
  # Pixels between texture samples.
  right_femur: {appearance: {step: 5}}
  right_head: {appearance: {step: 4}}
  left_femur: {appearance: {step: 5}}
  left_head: {appearance: {step: 4}}
  brim: {appearance: {step: 5}}
  hip_bones: {appearance: {step: 8}}
  layout:
    scheme: topology
    coupling: drive
    align: affine
    parameters: {pose: true, shape_modes: 1}  # each structure is a point in 4 + 1 dimensions
    transform_modes: 20
    deformation: euclidean
  pelvis:
    optimizer: {method: simplex, iterations: 300}
