"""Label Studio's JSON and JSON-MIN: a task for each image, with points and polygons in percent of its size."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from modelgraph.io.image_files import IMAGE_SUFFIXES
from modelgraph.io.landmarks.files import LandmarkFile
from modelgraph.io.landmarks.marks import Cases, Landmarks, Mark, assembled, by_image


def read_label_studio(file: LandmarkFile) -> Cases | None:
    tasks = file.json if isinstance(file.json, list) else [file.json]
    if not any(isinstance(t, dict) and ({"data", "annotations"} <= t.keys() or "annotation_id" in t) for t in tasks):
        return None
    return by_image((_image(task.get("data", task)), _landmarks(own)) for task in tasks for own in _annotations(task))


def _image(data: dict[str, Any]) -> str:
    """Without the address's query, and the eight digits that an upload puts before the name."""
    paths = [unquote(text).split("?d=")[-1].partition("?")[0] for text in data.values() if isinstance(text, str)]
    path = next((path for path in paths if path.lower().endswith(IMAGE_SUFFIXES)), "")
    return re.sub(r"^.*/upload/(\d+/)?([0-9a-f]{8}-)?", "", path)


def _annotations(task: dict[str, Any]) -> Iterator[list[dict[str, Any]]]:
    """The regions of each. A region's place and its label may be two results with one id."""
    if "data" not in task:
        yield [region for own in task.values() if isinstance(own, list) for region in own if isinstance(region, dict)]
    for annotation in task.get("annotations", ()):
        regions: dict[Any, dict[str, Any]] = {}
        for place, result in enumerate(() if annotation.get("was_cancelled") else annotation["result"]):
            regions.setdefault(result.get("id", place), {}).update(result | result.get("value", {}))
        yield list(regions.values())


def _landmarks(regions: list[dict[str, Any]]) -> Landmarks:
    marks, size = [], None
    for region in regions:
        if "points" in region or ("x" in region and region.keys().isdisjoint({"height", "radiusX"})):
            labels = (label for key, own in region.items() if key.endswith("labels") for label in own)
            marks.append(Mark(" ".join(labels), region.get("points") or [(region["x"], region["y"])]))
            size = (region["original_width"], region["original_height"]) if "original_width" in region else size
    return assembled(marks, "percent", size=size)
