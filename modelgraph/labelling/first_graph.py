"""`label` with no graph: the user's points on the first image become one."""

import logging
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from modelgraph.data.graph_text import SPACING_HINT, listed, quoted, unused, wiring
from modelgraph.errors import InputError, refuse
from modelgraph.io.image_files import case_name, is_image
from modelgraph.labelling.label_files import LabelFiles
from modelgraph.labelling.labeller import Labeller
from modelgraph.labelling.messages import Design, Refit, Structure
from modelgraph.labelling.session import Session
from modelgraph.labelling.storing import store
from modelgraph.labelling.unlabelled import ImageSession, cases_of, dimension_of
from modelgraph.measures.measuring import Measures
from modelgraph.report.embedding import digest
from modelgraph.shape.anatomy import Layout
from modelgraph.spec import load_graph

GRAPH, SOURCE = "graph.yaml", "main"


def start_labelling(path: Path) -> Session:
    """From a graph, or from a folder of images, which may have one."""
    if not path.exists():
        raise InputError(f"{path}: there is no such file or folder.")
    if not path.is_dir():
        return Labeller(load_graph(path))
    graphs = [path / GRAPH] if (path / GRAPH).exists() else sorted([*path.glob("[!.]*.yaml"), *path.glob("[!.]*.yml")])
    if len(graphs) > 1:
        raise InputError(f"{path}: holds several graphs, such as {graphs[0].name} and {graphs[1].name}. Name one.")
    return Labeller(load_graph(graphs[0])) if graphs else Designer(path)


class Designer(ImageSession):
    def __init__(self, folder: Path) -> None:
        self.folder, self.name = folder, folder.resolve().name
        labels = unused("labels", [entry.name for entry in folder.glob("labels*")])
        self.patterns = {"images": _images_in(folder), "landmarks": f"{labels}/{{case}}.pts"}
        nodes = {"all": {"kind": "generic"}}
        graph = load_graph({"name": self.name, "sources": {SOURCE: self.patterns}, "nodes": nodes}, root=folder)
        cases = cases_of(graph)
        layout = Layout({}, {SOURCE: dimension_of(graph, SOURCE, cases)}, {SOURCE: "px"})
        super().__init__(Measures(graph, layout, {}), cases, {SOURCE: 0})

    def about(self) -> dict[str, Any]:
        return super().about() | {"designing": True, "key": digest("design")}

    def open(self, number: int) -> dict[str, Any]:
        return self.failure(number) or self.view(number, self.unplaced(number), {"status": "todo"})

    def refit(self, number: int, request: Refit) -> dict[str, Any]:
        return self.open(number)

    def with_graph(self, number: int, design: Design) -> Session:
        """The label is written first, so that a graph on disk always has it."""
        image, path = self.shown(number).images[SOURCE], self.folder / GRAPH
        points = [point.at for structure in design.structures for point in structure.points]
        refuse(_faults(design.structures))
        if {len(point) for point in points} != {image.dimension}:
            raise InputError(f"the image is {image.dimension}D, but the points are not.")
        text = "\n".join(self._lines(design.structures, image.dimension, bool(image.spacing_from))) + "\n"
        files = LabelFiles(load_graph(yaml.safe_load(text), root=self.folder), self.views.layout.dimensions)
        with files.locked():
            if path.exists():
                raise InputError(f"{path}: was written meanwhile. Run the command again to go on with it.")
            files.write(SOURCE, self.case(number).name, np.array(points))
            store(path, lambda draft: draft.write_text(text, "utf-8"), None)
        logging.getLogger(__name__).info("Wrote %s.", path)
        return Labeller(load_graph(path))

    def _lines(self, structures: list[Structure], dimension: int, has_spacing: bool) -> Iterator[str]:
        yield "# From `modelgraph label`, which goes on with it. Edit it freely, but keep the order of the points."
        yield from ("version: 1", f"name: {quoted(self.name)}", "", "sources:", f"  {SOURCE}:")
        yield from (f"    {key}: {quoted(pattern)}" for key, pattern in self.patterns.items())
        yield f"    names: {listed([point.name for structure in structures for point in structure.points])}"
        if dimension == 3:
            yield "    units: mm"
        if not has_spacing:
            yield f"    {SPACING_HINT}"
        yield from ("", "nodes:", "  # Each structure learns its own shape and look. Landmarks count from 0.")
        ends = np.cumsum([0, *(len(structure.points) for structure in structures)])
        for structure, first, end in zip(structures, ends, ends[1:], strict=False):
            outline = "" if structure.outline == "none" else f", outline: {structure.outline}"
            yield f"  {quoted(structure.name)}: {{kind: generic, landmarks: {first}..{end - 1}{outline}}}"
        yield from wiring([structure.name for structure in structures])
        yield from ("", "# measures:", f"#   span: distance({SOURCE}[0], {SOURCE}[1])")


def _faults(structures: list[Structure]) -> Iterator[str]:
    points = [point.name for structure in structures for point in structure.points]
    for what, names in [("structure", [structure.name for structure in structures]), ("point", points)]:
        if "" in names:
            yield f"Each {what} needs a name."
        yield from (f'Two {what}s are named "{name}".' for name, times in Counter(names).items() if name and times > 1)


def _images_in(folder: Path) -> str:
    """Their pattern: in the folder itself, or else in `images`, or in the only folder below it that has any."""
    if ending := _ending(folder):
        return "{case}" + ending
    below = {sub.name: ending for sub in sorted(folder.glob("[!.]*/")) if (ending := _ending(sub))}
    if not below:
        raise InputError(f"{folder}: holds no images. To label DICOM series or deeper folders, write a graph.")
    if len(below) > 1 and "images" not in below:
        raise InputError(f"{folder}: has images in several folders, such as {' and '.join(list(below)[:2])}. Name one.")
    name = "images" if "images" in below else next(iter(below))
    return f"{name}/{{case}}{below[name]}"


def _ending(folder: Path) -> str:
    """That of its images' names, `.*` if they differ, and blank if it has none."""
    endings = {path.name.removeprefix(case_name(path)).lower() for path in folder.glob("*") if is_image(path)}
    return ".*" if len(endings) > 1 or "" in endings else "".join(endings)
