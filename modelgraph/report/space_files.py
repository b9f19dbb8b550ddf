"""The files that `explore` and `shapes` write."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from modelgraph.arrays import Array
from modelgraph.io.atomic import replacing
from modelgraph.io.meshes import write_mesh
from modelgraph.io.names import file_name
from modelgraph.io.spreadsheet import write_table
from modelgraph.model import Model
from modelgraph.progress import track
from modelgraph.report.json_text import json_text
from modelgraph.shapespace import Cover, Exploration, Space
from modelgraph.shapespace.quality import Quality


class Folder:
    """Every file's name starts with what it is about, so that several regions or nodes may share a folder."""

    def __init__(self, path: Path, subject: str, space: Space) -> None:
        self.path, self.subject, self.space = path, subject, space

    def __truediv__(self, name: str) -> Path:
        return self.path / file_name(f"{self.subject}_{name}")

    def write_json(self, summary: Mapping[str, object]) -> None:
        with replacing(self / "summary.json") as draft:
            draft.write_text(json_text(summary) + "\n")

    def write_shape(self, name: str, shape: Mapping[str, Array]) -> list[str]:
        """A file for each source: a mesh if it has faces, else a table of its landmarks. Gives their names."""
        names = []
        for source, points in shape.items():
            piece, stem = self.space.pieces[source], name if len(shape) == 1 else f"{name}_{source}"
            if (faces := piece.faces) is not None:
                write_mesh(path := self / f"{stem}.ply", points, faces)
            else:
                rows = ([index, *point] for index, point in zip(piece.indices.tolist(), points.tolist(), strict=True))
                write_table(path := self / f"{stem}.csv", ["landmark", *"xyz"[: points.shape[1]]], rows)
            names.append(path.name)
        return names

    def write_coefficients(self, name: str, what: str, labels: Sequence[object], coefficients: Array) -> None:
        header = [what, *(f"mode_{mode + 1}" for mode in range(coefficients.shape[1]))]
        write_table(self / name, header, ([n, *row] for n, row in zip(labels, coefficients, strict=True)))


def write_exploration(path: Path, found: Exploration) -> None:
    from modelgraph.report.charts import save_figure

    folder, summary = Folder(path, found.name, found.space), found.summary()
    for number, (one, entry) in enumerate(zip(found.largest, summary["representatives"], strict=True), 1):
        entry["files"] = folder.write_shape(f"component_{number}", one.shape)
    folder.write_json(summary)
    from modelgraph.report import region_pictures

    save_figure(folder / "slices.png", region_pictures.slices_figure, found)
    if found.nodes.grid.modes >= 3:
        save_figure(folder / "3d.png", region_pictures.solid_figure, found)
    if found.largest:
        save_figure(folder / "shapes.png", region_pictures.representatives_figure, found)


def write_cover(path: Path, found: Cover) -> None:
    from modelgraph.report.charts import save_figure
    from modelgraph.report.region_pictures import cover_figure

    folder = Folder(path, f"cover_{found.measure}", found.space)
    folder.write_json(found.summary())
    save_figure(folder / "sizes.png", cover_figure, found)


def write_space(path: Path, model: Model, space: Space, quality: Quality, samples: int = 0) -> None:
    from modelgraph.report.charts import save_figure
    from modelgraph.report.shapes import modes_figure, quality_figure
    from modelgraph.report.topology import write_topology

    folder = Folder(path, space.name, space)
    folder.write_shape("mean", space.points(space.mean))
    variances = space.variances[: len(space.modes)]
    shares = zip(range(1, len(variances) + 1), variances, variances / space.variances.sum(), strict=True)
    write_table(folder / "modes.csv", ["mode", "variance", "share"], shares)
    if space.names:
        folder.write_coefficients("coefficients.csv", "case", space.names, space.coefficients)
        folder.write_coefficients("scores.csv", "case", space.names, space.coefficients * np.sqrt(variances))
    save_figure(folder / "modes.png", modes_figure, space)
    if np.isfinite(quality.generalisation).all():
        columns = quality.counts.tolist(), quality.compactness, quality.generalisation, quality.specificity
        header = ["modes", "compactness", "generalisation", "specificity"]
        write_table(folder / "quality.csv", header, zip(*columns, strict=True))
        save_figure(folder / "quality.png", quality_figure, space, quality)
    write_topology(path, model, space.name)
    if samples:
        draws = np.random.default_rng(model.graph.seed).standard_normal((samples, len(space.modes)))
        folder.write_coefficients("samples.csv", "sample", range(1, samples + 1), draws)
        for number, draw in enumerate(track(draws, "Writing samples", samples), 1):
            folder.write_shape(f"sample_{number:0{len(str(samples))}}", space.instance(draw))
