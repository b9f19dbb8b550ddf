"""From the images found and the user's options to a task for each case."""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from modelgraph.errors import InputError, refuse, suggest
from modelgraph.io.covariates import Covariates
from modelgraph.model import Model
from modelgraph.model.cases import camera_files
from modelgraph.model.inputs import Spacing, own_spacing
from modelgraph.study.finding import Found
from modelgraph.study.formats import with_images
from modelgraph.study.work import Task

Pins = Mapping[str, Mapping[Any, Sequence[float]]]


def chosen_cases(found: Found, cases: Iterable[str] | None) -> Found:
    if cases is None:
        return found
    chosen = {case: found.get(case, {}) for case in sorted(map(str, cases))}
    if not chosen.keys() & found.keys():
        raise InputError(
            f'--cases: none of its {len(chosen)} names has an image. Those are like "{next(iter(found))}".'
        )
    return chosen


def tasks_for(
    model: Model,
    found: Found,
    pins: Pins,
    exclude: Mapping[str, Iterable[str]],
    spacing: Spacing | None,
    kinds: list[str],
    covariates: Covariates | None,
    cameras: Mapping[str, Any],
) -> list[Task]:
    """A fault in a pin or an exclusion is refused here, where it cannot yet replace a case's good result."""
    sizes = None if spacing is None else np.ravel(spacing).astype(float).tolist()
    imaged = {source for paths in found.values() for source in with_images(model, paths)}
    if sizes is not None and any(found.values()) and not imaged:
        raise InputError("--spacing: is for images. A surface is in the model's units, and an outline in pixels.")
    for dimension in {model.parts.sources[source].dimension for source in imaged}:
        if sizes is not None and (len(sizes) not in (1, dimension) or not all(0 < size < np.inf for size in sizes)):
            raise InputError(f"--spacing: give one number above 0, or {dimension} of them, not {sizes}.")
    columns = {source.spacing: source for source in model.graph.sources.values() if isinstance(source.spacing, str)}
    tasks, faults, pins_alone = [], [], not any(found.values())
    for case, paths in found.items():
        views = {view: os.path.abspath(path) for view, path in camera_files(model.graph, paths, case, cameras).items()}
        try:
            # A listed case whose input is missing must fail, and not pass as a fit to its pins.
            own_pins = pins.get(case, {}) if paths or pins_alone else {}
            fixed = sorted(_pin(model, key, point, list(paths)) for key, point in own_pins.items())
            located = {source: os.path.abspath(path) for source, path in paths.items()}
            hidden, row = sorted(model.leaves(exclude.get(case, ()))), covariates.row(case) if covariates else {}
            own = {column: own_spacing(source, row) for column, source in columns.items()}
            spacings = {column: size or "" for column, size in own.items()} if any(own.values()) else {}
            tasks.append(Task(case, located, sizes, fixed, hidden, kinds, paths, covariates=spacings, cameras=views))
        except InputError as error:
            faults.append(f'case "{case}": {error}')
    refuse(faults)
    if columns and imaged and sizes is None and (lacking := [task.case for task in tasks if not task.covariates]):
        where = f"in {covariates.table.path}" if covariates else "without --covariates"
        logging.getLogger(__name__).warning(
            f'{len(lacking)} of {len(tasks)} cases, such as "{lacking[0]}", have no "{next(iter(columns))}" {where}. '
            "Unless its image's header gives a spacing, such a case's lengths are in px."
        )
    return tasks


def _pin(model: Model, key: Any, point: Sequence[float], present: list[str]) -> list[Any]:
    source, index = model.landmark_of(_in_source(model, *key) if _names_node(key) else key, present)
    if np.shape(point) != (dimension := model.parts.sources[source].dimension,) or not np.isfinite(point).all():
        raise InputError(f"the pin of landmark {index} must be {dimension} numbers, not {point}.")
    return [source, index, [float(value) for value in point]]


def _names_node(key: Any) -> bool:
    return isinstance(key, tuple) and len(key) == 3


def _in_source(model: Model, source: str, node: str, landmark: int | str) -> tuple[str, int | str]:
    """A pin copied from landmarks.csv, where a node made from masks counts its own landmarks."""
    if node not in model.parts.nodes:
        raise InputError(f'no generic node is named "{node}".{suggest(node, model.parts.nodes)}')
    anatomy = model.parts.nodes[node].anatomy
    if not model.graph.generic[node].label:
        return source or anatomy.source, landmark
    if landmark not in range(len(anatomy.indices)):
        raise InputError(f'"{node}" has landmarks 0 to {len(anatomy.indices) - 1}, but not {landmark!r}.')
    return source or anatomy.source, int(anatomy.indices[int(landmark)])
