"""What older format versions stored, as today's classes take it."""

from collections.abc import Callable
from typing import Any

import numpy as np

OLDEST_VERSION = 2
_TAGS = {"atlas": "occlusion_detector", "knowledge": "trained_state", "settled": "tuned_weight"}
_FIELDS = {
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
    if tag == "source":  # the training images' sizes were not kept, so none counts as unusual
        fields["image_sides"] = np.array([[-np.inf], [np.inf]])
    if tag == "calibration":
        fields = _calibration_from_2(build, **fields)
    if tag == "mirrored":
        tag = "mirrored_quadratic" if hasattr(fields["twin"], "look") else "mirrored_opaque"
    if tag in ("probes", "search"):
        flat = fields["grid" if tag == "probes" else "cells"].shape[1] == 2
        if flat:
            fields["features"] = build("gradient_histograms", blur=(1 / 12 + 0.6**2) ** 0.5)
        else:
            fields["features"] = build("voxel_histograms", blur=0.2, local=False)
        if tag == "search":
            fields["headings"] = np.zeros((1, 3))
            fields["turns"] = np.outer(np.radians([0, -13, 13, -26, 26] if flat else [0]), [0, 0, 1])
    return build(_TAGS.get(tag, tag), **fields)


def _calibration_from_2(
    build: Callable[..., Any], misses: np.ndarray, covariances: np.ndarray, norms: dict[str, Any], slope: float
) -> dict[str, Any]:
    """Its one predictor keeps its slope. Those that are 0 in a sound fit get cautious ones, and the others none."""
    match, limit = norms.get("match", (0, 1))
    slopes = np.array([0, slope / limit * ("match" in norms), 0, 0, 0.5, 2, 1])
    limits = np.array([[0, -0.5 * limit, 0, 0, 0, 0, 0], [0, 2 * limit, 0, 0, np.inf, np.inf, np.inf]])
    return {
        "residuals": misses,
        "covariances": covariances,
        "error_model": build(
            "error_model", centres=np.array([[0, match, 0, 0, 2.4, 0, 0]]), slopes=slopes, limits=limits
        ),
        "added_weight": 3.0,
        "cut_factor": 1.5,
        "review_limit": 1.7,
        "review_factor": 1.0,
        "rival_limit": 0.25,
        "least_quality": -match - 2 * (1 + norms.get("search", (-1,))[0]) - 3,
        "least_correlation": min(1.05 - np.exp(sum(norms.get("brightness", (9,)))), 0.01),
        "subjects": len(misses),
        "effective_size": len(misses) / 2,  # its held-out fits had seen their own shapes
        "usual_error": float(np.nanmedian(np.linalg.norm(misses, axis=-1))),
        "mean_error": float(np.nanmean(np.linalg.norm(misses, axis=-1))),
    }
