"""The files that `stats -o` writes."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from modelgraph.arrays import Array
from modelgraph.errors import refuse
from modelgraph.io.folder import output_folder
from modelgraph.io.meshes import write_mesh
from modelgraph.io.names import file_name
from modelgraph.io.spreadsheet import write_table
from modelgraph.progress import track
from modelgraph.report.charts import save_figure
from modelgraph.report.effects import effect_figure, levels_figure, scores_figure
from modelgraph.report.json_text import json_text
from modelgraph.statistics import Analysis, Effect, ShapeStatistics
from modelgraph.statistics.analysis import Test, mode_columns


def write_statistics(path: Path, found: ShapeStatistics, new: Mapping[str, Array] | None, overwrite: bool) -> None:
    """Every name starts with the node's, so that several nodes may share a folder. `new` has new cases' scores."""
    with output_folder(path, "stats", overwrite) as folder, tempfile.TemporaryDirectory(prefix="modelgraph-") as name:
        files = _Files(Path(name), found.name)
        files.write_all(found, new)
        drafts = sorted(Path(name).iterdir())
        refuse(folder.in_the_way(draft.name for draft in drafts))
        for draft in drafts:
            folder.copy_in(draft.name, draft)


class _Files:
    def __init__(self, folder: Path, start: str) -> None:
        self.folder, self.start = folder, start

    def __truediv__(self, name: str) -> Path:
        return self.folder / file_name(f"{self.start}_{name}")

    def of(self, part: str) -> "_Files":
        return _Files(self.folder, f"{self.start}_{part}")

    def write_columns(self, name: str, columns: Mapping[str, Any]) -> None:
        write_table(self / name, list(columns), zip(*columns.values(), strict=True))

    def write_all(self, found: ShapeStatistics, new: Mapping[str, Array] | None) -> None:
        (self / "summary.json").write_text(json_text(found.summary()) + "\n", "utf-8")
        mapped: list[tuple[_Files, Analysis]] = [(self, found)]
        mapped += [(self.of("arrangement"), found.layout)] if found.layout else []
        parts = [*mapped, *((self.of(f"shape_{name}"), one) for name, one in found.structures.items())]
        rows = ([one.name, len(one.cases), term, *test] for _, one in parts for term, test in one.terms.items())
        write_table(self / "anova.csv", ["of", "cases", "term", *Test._fields], rows)
        write_table(self / "left_out.csv", ["case", "reason"], sorted(found.left_out.items()))
        for files, one in parts:
            files.write_scores(one)
        steps = [(files, one, term) for files, one in mapped for term in one.terms]
        for files, one, term in track(steps, "Testing each point", len(steps)):
            files.write_effect(one, one.effect(term))
        if new is not None:
            scores = np.reshape(list(new.values()), (len(new), len(found.modes)))
            self.write_columns("new_scores.csv", {"case": list(new), **mode_columns(scores)})

    def write_scores(self, analysis: Analysis) -> None:
        variances = analysis.variances
        self.write_columns("scores.csv", analysis.score_columns())
        modes = {"mode": range(1, len(variances) + 1), "variance": variances, "share": variances / variances.sum()}
        self.write_columns("modes.csv", modes)
        save_figure(self / "scores.png", scores_figure, analysis)

    def write_effect(self, analysis: Analysis, effect: Effect) -> None:
        term, structures = effect.term, analysis.alignment.structures
        save_figure(self / f"effect_{term.name}.png", effect_figure, analysis, effect)
        save_figure(self / f"means_{term.name}.png", levels_figure, analysis, effect)
        points, means = [], []
        for one in structures:
            indices = one.anatomy.indices.tolist()
            own = zip(indices, effect.distances[one.name], effect.p[one.name], strict=True)
            points += [[one.name, index, distance, one.units, p] for index, distance, p in own]
            for label, shape in zip(term.labels, effect.shapes[one.name], strict=True):
                places = np.pad(shape, [(0, 0), (0, 3 - shape.shape[1])], constant_values=np.nan).tolist()
                means += [[label, one.name, index, *place] for index, place in zip(indices, places, strict=True)]
                if one.anatomy.surface is not None:
                    ending = f"_{one.name}" * (len(structures) > 1)
                    write_mesh(self / f"means_{term.name}_{label}{ending}.ply", shape, one.anatomy.surface)
        write_table(self / f"effect_{term.name}.csv", ["node", "landmark", "distance", "unit", "p"], points)
        write_table(self / f"means_{term.name}.csv", ["level", "node", "landmark", *"xyz"], means)
