"""The JSON of annotation tools: LJSON, LabelMe and COCO keypoints."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from modelgraph.errors import InputError
from modelgraph.io.landmarks.marks import Landmarks, named
from modelgraph.io.landmarks.tables import case_of_image

_AREAS = ("rectangle", "oriented_rectangle", "circle", "mask")


def read_ljson(path: Path, document: dict[str, Any]) -> Landmarks:
    """menpo's format, which has y first in 2D."""
    groups = document.get("groups")
    if isinstance(groups, list):  # version 1
        rows = [landmark["point"] for group in groups for landmark in group["landmarks"]]
    elif groups is None:  # version 2
        rows = document["landmarks"]["points"]
    elif "LJSON" in groups or len(groups) == 1:
        rows = groups.get("LJSON", next(iter(groups.values())))["landmarks"]["points"]
    else:
        raise InputError(f'{path}: has the groups {", ".join(groups)}. Name the one to read "LJSON".')
    points = np.array(rows, float)
    return Landmarks(points[:, ::-1] if points.shape[-1] == 2 else points)


def read_labelme(document: dict[str, Any]) -> Landmarks:
    """Points, lines and polygons. The corners of boxes and circles are not landmarks."""
    points, names = [], []
    for shape in document["shapes"]:
        if shape.get("shape_type") not in _AREAS:
            label, count = str(shape["label"]).strip(), len(shape["points"])
            points += shape["points"]
            names += [label] if count == 1 else [f"{label} {place}" for place in range(count)]
    return named(points, names, "px")


def read_coco(document: dict[str, Any]) -> dict[str, Landmarks]:
    """An image's categories are joined in order. With two annotations of one category, each is a case `image#id`."""
    images = {image["id"]: case_of_image(image["file_name"]) for image in document["images"]}
    if len(set(images.values())) < len(images):
        raise ValueError("two of its images have the same name")
    marked = [one for one in document["annotations"] if any((one.get("keypoints") or ())[2::3])]
    sizes = dict(sorted((one.get("category_id", 0), len(one["keypoints"]) // 3) for one in marked))
    listed = {category["id"]: category.get("keypoints", ()) for category in document.get("categories", ())}
    names = tuple(str(name) for category in sizes for name in listed.get(category, ()))
    counts = Counter((one["image_id"], one.get("category_id", 0)) for one in marked)
    parts: dict[str, dict[Any, Any]] = {}
    for place, one in enumerate(marked):
        image, category = one["image_id"], one.get("category_id", 0)
        case = images[image] if counts[image, category] == 1 else f"{images[image]}#{one.get('id', place)}"
        triples = np.array(one["keypoints"], float).reshape(-1, 3)
        parts.setdefault(case, {})[category] = np.where(triples[:, 2:] > 0, triples[:, :2], np.nan)
    cases = {}
    for case, own in parts.items():
        points = np.vstack([own.get(category, np.full((size, 2), np.nan)) for category, size in sizes.items()])
        cases[case] = Landmarks(points, "px", names=names if len(set(names)) == len(names) == len(points) else ())
    return cases
