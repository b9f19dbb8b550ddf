# Data: synthetic phantoms, as for pelvis.yaml.
extends: m3.yaml
description: M2. Six unconnected texture models, on synthetic phantoms.

# With no supervisor, each structure is optimised by itself.
nodes: {layout: null, pelvis: null}
