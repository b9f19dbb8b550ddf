"""Filling in the landmarks that a user's file lacks, for `shapes --complete`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from modelgraph.arrays import Array
from modelgraph.data.coordinates import in_world, without_stand_ins
from modelgraph.errors import InputError, suggest
from modelgraph.io.landmarks import Landmarks, read_landmarks
from modelgraph.io.point_sets import PointSet
from modelgraph.io.table import heading
from modelgraph.model import Model
from modelgraph.model.inputs import is_mirrored
from modelgraph.parallel.threads import serial_blas
from modelgraph.shapespace.space import Piece, Space
from modelgraph.solve.fit import Case
from modelgraph.solve.hypotheses import best_fit
from modelgraph.solve.registration import user_points
from modelgraph.spec import Source


def completed_file(model: Model, space: Space, file: Path) -> dict[str, Array]:
    """The file's shape, in its own coordinates, with what it lacks fitted as for pins."""
    if len(space.pieces) > 1:
        raise InputError(f'"{space.name}" spans several sources, but --complete reads the landmarks of one.')
    ((name, piece),) = space.pieces.items()
    source, dimension = model.graph.sources[name], piece.columns.shape[1]
    marks = without_stand_ins(source, read_landmarks(file, dimension))
    points = _in_space(file, marks, piece, source, len(model.parts.sources[name].mean))
    given: Array = np.isfinite(points.sum(1))
    if points.shape[1] != dimension:
        raise InputError(f'{file}: its landmarks are {points.shape[1]}D, but "{space.name}" is {dimension}D.')
    if given.all():
        raise InputError(f"{file}: lacks no landmark. Write nan for the coordinates of each that is missing.")
    if not given.any() or np.linalg.matrix_rank(points[given] - points[given].mean(0), 1e-6) < dimension - 1:
        raise InputError(f'{file}: has too few landmarks of "{space.name}" to tell how it lies.')
    # The file's conventions are an affine map to the world, which its origin and unit vectors show. Size is fitted.
    try:
        probes = replace(marks, points=np.eye(dimension + 1, dimension, -1))
        origin, *ends = in_world(source, probes, None, is_mirrored(source, file.stem))
    except InputError as error:
        raise InputError(f"{file}: {error}") from error
    axes = np.array(ends) - origin
    pins = dict(zip(((name, index) for index in piece.indices[given].tolist()), points[given] @ axes, strict=True))
    with serial_blas():
        fit = best_fit(model.fitter, Case({name: PointSet(points[:0], np.eye(dimension + 1))}, pins=pins))
    whole = user_points(model.parts, fit, name)[piece.indices] @ np.linalg.inv(axes)
    return {name: np.where(given[:, None], points, whole)}


def _in_space(file: Path, marks: Landmarks, piece: Piece, source: Source, count: int) -> Array:
    """The space's landmarks, from a file that has all the source's, all the node's, or some by number or name."""
    names = {heading(name): index for name, index in source.indices.items()} | source.indices
    places: list[Any] = [names.get(n, names.get(heading(n), int(n) if n.isdecimal() else None)) for n in marks.names]
    if None in places and any(place not in (None, row) for row, place in enumerate(places)):
        unknown = marks.names[places.index(None)]
        raise InputError(f'{file}: no landmark is named "{unknown}".{suggest(unknown, source.indices)}')
    size = len(marks.points)
    merely_counted = places in (list(range(size)), list(range(1, size + 1))) and size in (count, len(piece.indices))
    if places and None not in places and not merely_counted:
        if max(places) >= count:
            raise InputError(f"{file}: there is no landmark {max(places)}. The source has {count}, counted from 0.")
        points = np.full((count, marks.points.shape[1]), np.nan)
        points[places] = marks.points
        return points[piece.indices]
    if size == count:
        return marks.points[piece.indices]
    if size == len(piece.indices):
        first, *others = piece.anatomies.values()
        return marks.points if others else marks.points[np.argsort(first.indices)]
    counts = " or ".join(map(str, sorted({count, len(piece.indices)})))
    raise InputError(
        f"{file}: has {size} landmarks, not {counts}. Write nan for each that is missing, "
        'or number them from 0 in a column "landmark".'
    )
