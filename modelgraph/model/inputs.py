"""From what a user passes for an image to an `Image` as a source's models expect it."""

import math
import re
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from modelgraph.errors import InputError, suggest
from modelgraph.io.covariates import Covariates, read_covariates
from modelgraph.io.image import Image
from modelgraph.io.image_files import image_from
from modelgraph.io.table import heading, number
from modelgraph.spec import Graph, Source

Spacing = float | Sequence[float]
Row = Mapping[str, Any]
"""One case's covariates, by column."""


def as_image(
    given: Any,
    source: Source,
    case: str | None,
    dimension: int | None,
    spacing: Spacing | None = None,
    covariates: Row | None = None,
) -> Image:
    """`given` is whatever `image_from` takes.

    The spacing is the first that there is of `spacing`, the case's covariates, the image's header and the graph.
    """
    image = image_from(given, dimension)
    if dimension and image.dimension != dimension:
        where = f"{given}: " if isinstance(given, str | PathLike) else ""
        raise InputError(f"{where}the image is {image.dimension}D, but the landmarks are {dimension}D.")
    if spacing is not None:
        image = image.with_spacing(spacing, "option")
    elif own := own_spacing(source, covariates or {}):
        image = image.with_spacing(own, "covariates")
    elif source.nominal_spacing and not image.spacing_from:
        image = image.with_spacing(source.nominal_spacing, "graph")
    return image.mirror() if is_mirrored(source, case) and not image.mirrored else image


def is_mirrored(source: Source, case: str | None) -> bool:
    return bool(source.mirror and case and re.search(source.mirror, case))


def covariates_of(graph: Graph, path: str | PathLike[str] | None = None) -> Covariates | None:
    """The table at `path`, else the graph's own. It has every column that the graph names."""
    if path is None and graph.covariates is None:
        return None
    table = read_covariates(Path(path or graph.path(graph.covariates or "")), graph.subjects)
    for source in graph.sources.values():
        if isinstance(source.spacing, str):
            table.column(source.spacing)
    return table


def row_of(graph: Graph, given: Row | str | PathLike[str] | None, case: str | None) -> Row:
    """A new case's covariates, which a user gives as they are or as a table."""
    if not isinstance(given, str | PathLike):
        return {} if given is None else dict(given)
    if case is None:
        raise InputError(f"{given}: an array has no name to find its row by. Give `case` too.")
    table = covariates_of(graph, given)
    return table.row(case) if table else {}


def own_spacing(source: Source, covariates: Row) -> float | None:
    """A case's own spacing, if the source names a column for it and the case has a value there."""
    if not isinstance(source.spacing, str) or not covariates:
        return None
    cells = {heading(str(column)): cell for column, cell in covariates.items()}
    if (column := heading(source.spacing)) not in cells:
        raise InputError(f'the covariates have no column "{source.spacing}".{suggest(column, cells)}')
    spacing = number(str(cells[column]).removesuffix("mm"))
    if spacing is None or spacing <= 0 or math.isinf(spacing):
        raise InputError(f'its "{source.spacing}" in the covariates must be a number above 0, not "{cells[column]}".')
    return None if math.isnan(spacing) else spacing
