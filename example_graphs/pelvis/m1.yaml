# M1 to M4 are the models of Bukovec, Likar and Pernuš, "Segmentation of anatomical structures by connected
# statistical models", 2011. Data: synthetic phantoms, as for pelvis.yaml.
version: 1
description: M1. One texture model for all 68 landmarks, on synthetic phantoms.
root: ../data/pelvis
start: mean
robust: false

sources:
  xray:
    images: images/{case}.png
    landmarks: landmarks/{case}.pts
    spacing: 0.26

nodes:
  pelvis:
    kind: generic
    shape: {modes: 15, residual: false}
    appearance: {model: texture, modes: 3, similarity: mi, step: 8}
    deformation: euclidean
    optimizer: {method: simplex, iterations: 300}
