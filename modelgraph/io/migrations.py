"""What older format versions stored, as today's classes take it."""

from collections.abc import Callable
from typing import Any

import numpy as np

OLDEST_VERSION = 2
_TAGS = {"atlas": "occlusion_detector", "knowledge": "trained_state", "settled": "tuned_weight"}
_FIELDS = {
    "calibration": {"misses": "residuals"},
    "knowledge": {"settled": "weights"},
    "probes": {"usual": "mean"},
    "search": {"usual": "mean_start"},
    "settled": {"odds": "value"},
    "source": {"atlas": "occlusion_detector"},
}
_DROPPED = {"heatmap": "pattern", "probes": "rooted", "search": "rooted"}


def from_version_2(build: Callable[..., Any], tag: str, fields: dict[str, Any]) -> Any:
    """`build(tag, **fields)` makes one of today's objects. The fields' values are such already."""
    fields = {
        _FIELDS.get(tag, {}).get(name, name): value for name, value in fields.items() if name != _DROPPED.get(tag)
    }
    if tag == "knowledge":  # it held the real cases, in the order of their names
        fields["case_names"] = [f"case {row + 1}" for row in range(len(fields["states"]))]
    if tag == "mirrored":
        tag = "mirrored_quadratic" if hasattr(fields["twin"], "look") else "mirrored_opaque"
    if tag in ("probes", "search"):
        flat = fields["grid" if tag == "probes" else "cells"].shape[1] == 2
        name, blur = ("gradient_histograms", (1 / 12 + 0.6**2) ** 0.5) if flat else ("voxel_histograms", 0.2)
        fields["features"] = build(name, blur=blur)
        if tag == "search":
            fields["turns"] = np.radians([0, -13, 13, -26, 26] if flat else [0])
    return build(_TAGS.get(tag, tag), **fields)
