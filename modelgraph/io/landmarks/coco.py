"""COCO keypoints: x, y and a visibility, which is 0 for a point that is not labelled."""

from collections import Counter
from typing import Any

import numpy as np

from modelgraph.io.landmarks.files import LandmarkFile
from modelgraph.io.landmarks.marks import Cases, Landmarks, by_image


def read_coco(file: LandmarkFile) -> Cases | None:
    """An image's categories are joined in order. Two annotations of one category are two sets of landmarks."""
    document = file.json
    if not isinstance(document, dict) or not {"annotations", "images"} <= document.keys():
        return None
    marked = [one for one in document["annotations"] if any((one.get("keypoints") or ())[2::3])]
    sizes = dict(sorted((one.get("category_id", 0), len(one["keypoints"]) // 3) for one in marked))
    listed = {category["id"]: category.get("keypoints", ()) for category in document.get("categories", ())}
    names = tuple(str(name) for category in sizes for name in listed.get(category, ()))
    names = names if len(set(names)) == len(names) == sum(sizes.values()) else ()
    counts = Counter((one["image_id"], one.get("category_id", 0)) for one in marked)
    sets: dict[tuple[Any, Any], dict[Any, Any]] = {(image["id"], ""): {} for image in document["images"]}
    for place, one in enumerate(marked):
        image, category = one["image_id"], one.get("category_id", 0)
        triples = np.array(one["keypoints"], float).reshape(-1, 3)
        own = sets.setdefault((image, "" if counts[image, category] == 1 else one.get("id", place)), {})
        own[category] = np.where(triples[:, 2:] > 0, triples[:, :2], np.nan)
    images = {image["id"]: image["file_name"] for image in document["images"]}
    entries = []
    for (image, _), own in sets.items():
        parts = [own.get(category, np.full((size, 2), np.nan)) for category, size in sizes.items() if own]
        entries.append((images[image], Landmarks(np.vstack([np.zeros((0, 2)), *parts]), "px", names=names)))
    return by_image(entries, [tag for _, tag in sets])
