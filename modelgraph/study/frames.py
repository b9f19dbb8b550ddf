"""Results as pandas tables, with the columns of the files that `fit` writes."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from modelgraph.errors import InputError, require
from modelgraph.model import Result
from modelgraph.model.measured import measure_cells
from modelgraph.study.tables import landmark_labels, orientation_cells


def frame_of(results: Sequence[Result], table: str) -> Any:
    """`landmarks` has a row for each landmark, `cases` for each case, and `measures` for each measure of each case."""
    pandas = require("pandas", "frames")
    if table == "landmarks":
        pieces = [pandas.DataFrame(columns) for result in results for columns in _landmark_columns(result)]
        return pandas.concat(pieces, ignore_index=True) if pieces else pandas.DataFrame()
    if table == "cases":
        return pandas.DataFrame(map(_case_row, results))
    if table == "measures":
        return pandas.DataFrame(
            {"case": result.case, "measure": name, **one._asdict(), "value": np.nan if one.category else one.value}
            for result in results
            for name, one in result.intervals.items()
        )
    raise InputError(f'no table is named "{table}". Choose from: landmarks, cases, measures.')


def _landmark_columns(result: Result) -> Iterator[dict[str, Any]]:
    for source, points in result.sources.items():
        assert result.model
        nodes, indices, names = zip(*landmark_labels(result.model, source), strict=True)
        labels = {"case": result.case, "source": source, "node": nodes, "landmark": indices}
        places = dict(zip("xyz", points.landmarks.T, strict=False))
        yield labels | places | {"evidence": points.evidence, "radius95": points.radius95, "name": names}


def _case_row(result: Result) -> dict[str, Any]:
    assert result.model
    row = {"case": result.case, "status": result.status, "message": result.message}
    row |= measure_cells(result.model.measures, result.intervals)
    return row | {"doubt": result.doubt} | orientation_cells(result.model, result.orientations)
