"""From what a user passes to `fit`, to the observations that the solver takes."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike, fspath
from os.path import expanduser
from pathlib import Path
from typing import Any

import numpy as np

from modelgraph.arrays import Array
from modelgraph.errors import InputError, suggest
from modelgraph.io.image import MIN_SIDE, reflection
from modelgraph.io.image_files import case_name
from modelgraph.io.landmarks import LANDMARK_SUFFIXES
from modelgraph.io.point_sets import PointSet, point_set_from
from modelgraph.io.views import BehindCamera, camera_from
from modelgraph.model.inputs import Row, Spacing, as_image, is_mirrored
from modelgraph.solve.fit import Observation
from modelgraph.solve.parts import Parts
from modelgraph.spec import Graph, Source


def input_kinds(graph: Graph, parts: Parts) -> dict[str, str]:
    """By source, what a fit takes for it: an `image`, a `surface` or an `outline`. Some take only pins."""
    kinds = {graph.source_of(node): "outline" for node in graph.outlines.values()}
    kinds |= {node.anatomy.source: "surface" for node in parts.nodes.values() if node.anatomy.surface is not None}
    kinds |= dict.fromkeys(parts.imaged, "image")
    return {name: kinds[name] for name in graph.sources if name in kinds}


def default_sources(kinds: Mapping[str, str]) -> list[str]:
    """Those that an input with no source's name may be for."""
    first = "image" if "image" in kinds.values() else "surface"
    return [name for name, kind in kinds.items() if kind == first]


def input_name(path: Path) -> str:
    """The case's, from its file."""
    name = path.name.lower()
    suffix = next((one for one in LANDMARK_SUFFIXES if name.endswith(one) and name != one), "")
    return path.name[: -len(suffix)] if suffix else case_name(path)


def takes_image(parts: Parts, source: str, given: Any) -> bool:
    """A 3D source of images also takes a mesh. A .vtk file is a volume there."""
    is_mesh = isinstance(given, str | PathLike) and fspath(given).lower().endswith((".ply", ".stl", ".obj"))
    if given is None or source not in parts.imaged:
        return False
    return parts.sources[source].dimension == 2 or not (is_mesh or isinstance(given, PointSet))


def by_source(graph: Graph, kinds: Mapping[str, str], given: Any) -> dict[str, Any]:
    if given is None or (isinstance(given, Mapping) and not given):
        return {}
    if not kinds:
        raise InputError(f'the model "{graph.name}" has shapes alone, with no surface, so it can fit only pins.')
    if not isinstance(given, Mapping):
        if len(sources := default_sources(kinds)) > 1:
            raise InputError(f"the model has several sources, so say which each input is: {', '.join(sources)}.")
        return {sources[0]: given}
    for name in given:
        if name not in kinds:
            raise InputError(f'no source that can be fitted is named "{name}".{suggest(str(name), kinds)}')
    return {name: given[name] for name in kinds if given.get(name) is not None}


def without_excluded(graph: Graph, parts: Parts, given: Mapping[str, Any], excluded: frozenset[str]) -> dict[str, Any]:
    """A surface or an outline whose nodes are all excluded shows nothing, so its source is absent."""

    def shown(source: str) -> set[str]:
        outlined = {node.outline_of or "" for node in graph.outlines.values() if graph.source_of(node) == source}
        return (outlined or set(parts.nodes_of(source))) - excluded

    kept = {name: item for name, item in given.items() if takes_image(parts, name, item) or shown(name)}
    if given and not kept:
        raise InputError("every node that it shows is excluded.")
    return kept


def observation_of(
    graph: Graph, parts: Parts, name: str, given: Any, case: str | None, spacing: Spacing | None, row: Row
) -> Observation:
    """`given` is None for a source that has only pins."""
    source, dimension = graph.sources[name], parts.sources[name].dimension
    if takes_image(parts, name, given):
        return as_image(given, source, case, dimension, spacing, row)
    if dimension == 2:
        pixels = as_image(np.zeros((MIN_SIDE,) * 2), source, case, 2, None if source.units == "mm" else spacing, row)
        return PointSet(np.zeros((0, 2)), pixels.affine, pixels.units if source.images else parts.sources[name].units)
    if spacing is not None:
        raise InputError("a spacing is for images. Give a surface or 3D landmarks in the model's units.")
    seen = PointSet(np.zeros((0, 3))) if given is None else point_set_from(given)
    return replace(seen, affine=user_affine(source, case), units=parts.sources[name].units)


def user_affine(source: Source, case: str | None) -> Array:
    """Between the user's coordinates and the world of a 3D source, either way."""
    return reflection(3) if is_mirrored(source, case) else np.eye(4)


def cameras_of(graph: Graph, present: Iterable[str], case: str | None, given: Mapping[str, Any]) -> dict[str, Array]:
    return {view: camera_from(own) for view, own in camera_files(graph, present, case, given).items()}


@contextmanager
def naming_cameras(graph: Graph, case: str | None, given: Mapping[str, Any]) -> Iterator[None]:
    """Adds its file to a fault that a fit finds in a camera."""
    try:
        yield
    except BehindCamera as error:
        own = camera_files(graph, [error.view], case, given)[error.view]
        raise InputError(f"{own}: {error}" if isinstance(own, str) else str(error)) from None


def camera_files(graph: Graph, present: Iterable[str], case: str | None, given: Mapping[str, Any]) -> dict[str, Any]:
    """Of the views that are present, each one's file or matrix. One that is not `given` has the graph's pattern."""
    views, found = {name: source for name, source in graph.sources.items() if source.view_of}, {}
    for name in given.keys() - views.keys():
        raise InputError(f'no source with `view_of` is named "{name}".{suggest(str(name), views)}')
    for name in filter(views.__contains__, present):
        own = given.get(name, (pattern := views[name].camera) and graph.path(pattern))
        if own is None or (case is None and isinstance(own, str) and "{case}" in own):
            raise InputError(
                f"the view \"{name}\" has no camera. Give it as --camera '{name}=PATTERN', or in `cameras`."
            )
        is_path = isinstance(own, str | PathLike)
        found[name] = expanduser(own).replace("{case}", case or "") if is_path else own
    return found
