# Data: as for chest.yaml.
extends: chest.yaml
description: The chest, trading accuracy and robustness for speed.

start: mean    # no search: every image must be framed as the training images are
robust: false  # no second look at evidence that seems wrong

defaults:
  generic:
    appearance: {model: regression, scales: 3}  # the coarse scales alone
