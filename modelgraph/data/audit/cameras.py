"""Whether each view's cameras can be read, and put the 3D labels on the view's own."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from modelgraph.data.audit.findings import Finding
from modelgraph.data.dataset import Dataset, anatomy_of
from modelgraph.errors import InputError
from modelgraph.io.views import camera_from
from modelgraph.model.cases import camera_files, user_affine
from modelgraph.shape.silhouettes import projected
from modelgraph.spec import Graph

MOST_SHIFT = 0.05  # of an outline's size, between its bounds and those of the projection
_PURPOSE = "the 3D radii are calibrated on the cases that have an image, a camera and a surface"


def unsound_cameras(graph: Graph, dataset: Dataset, view: str) -> Iterator[Finding]:
    settings, cases = graph.sources[view], dataset.sources[view].cases
    if not settings.view_of or not (solid := dataset.sources.get(settings.view_of)):
        return
    if not settings.camera:
        yield Finding(None, f"has no `camera`, and {_PURPOSE}.")
        return
    nodes = {name: node.outline_of or "" for name, node in graph.outlines.items() if graph.source_of(node) == view}
    for case in sorted(cases.keys() & solid.cases.keys()):
        if not Path(path := camera_files(graph, [view], case, {})[view]).exists():
            yield Finding(case, f"no camera matches {settings.camera}, and {_PURPOSE}.")
            continue
        try:
            camera = camera_from(path) @ user_affine(graph.sources[settings.view_of], case)
        except InputError as error:
            yield Finding(case, str(error), True)
            continue
        image, flat, whole = cases[case].image, cases[case].points, solid.cases[case].points
        if image is None or flat is None or whole is None:
            continue
        for name, of in nodes.items():
            outline = image.to_user(flat[anatomy_of(graph, name, dataset.sources[view]).indices])
            shadow = projected(camera, whole[anatomy_of(graph, of, solid).indices])
            ours, theirs = (np.percentile(points, [0, 100], 0) for points in (outline, shadow))
            if np.abs(ours - theirs).max() > MOST_SHIFT * np.ptp(ours, axis=0).prod() ** 0.5:
                yield Finding(case, f'its camera does not put "{of}" on "{name}". A camera goes from RAS mm to pixels.')
