"""An evaluation's errors, landmark by landmark."""

from collections.abc import Sequence

import numpy as np

from modelgraph.evaluation import Evaluation
from modelgraph.evaluation.cases import known
from modelgraph.report.embedding import without_folders
from modelgraph.report.tables import Table

MOST_ROWS = 200


def landmark_tables(evaluations: Sequence[Evaluation]) -> list[Table]:
    """One, with a column for each graph and the worst landmarks first. None where there are only masks."""
    columns = [_means(one) for one in evaluations]
    landmarks = sorted(
        {landmark for column in columns for landmark in column},
        key=lambda landmark: -max(column.get(landmark, 0) for column in columns),
    )
    if not landmarks:
        return []
    rows = [
        [*landmark, *(f"{column[landmark]:.2f}" if landmark in column else "" for column in columns)]
        for landmark in landmarks[:MOST_ROWS]
    ]
    note = f"Mean distance from the label, in {evaluations[0].units}: the worst {len(rows)} of {len(landmarks)}."
    header = ["Source", "Landmark", *(without_folders(one.name) for one in evaluations)]
    return [Table(title="Errors by landmark", note=note, header=header, rows=rows, labels=2)]


def _means(evaluation: Evaluation) -> dict[tuple[str, str], float]:
    means = {}
    for name, source in evaluation.graph.sources.items():
        names = {index: label for label, index in source.indices.items()}
        errors = np.array([case.sources[name].errors for case in evaluation.cases if name in case.sources])
        for index, column in enumerate(map(known, errors.T)):
            if len(column):
                means[name, names.get(index, str(index))] = float(column.mean())
    return means
