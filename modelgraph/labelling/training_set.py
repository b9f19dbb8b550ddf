"""Adding a checked case, with its images, to the data that a graph trains on."""

import filecmp
import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from modelgraph.errors import InputError
from modelgraph.io.cases import find_cases
from modelgraph.io.image_files import case_name
from modelgraph.labelling.label_files import LabelFiles, path_of
from modelgraph.labelling.storing import store
from modelgraph.model import Model, Result
from modelgraph.model.inputs import as_image, covariates_of
from modelgraph.model.record import CaseRecord
from modelgraph.spec import Graph
from modelgraph.study.formats import files_of, rendered


class TrainingSet:
    def __init__(self, graph: Graph, model: Model) -> None:
        def structures(graph: Graph) -> set[tuple[object, ...]]:
            return {
                (graph.source_of(node), node.label, *(graph.landmarks_of(node) or ()))
                for node in graph.generic.values()
            }

        if structures(graph) != structures(model.graph):
            raise InputError(graph.fault(("nodes",), "are not the model's structures, so its fits are no labels here."))
        self.graph, self.model, self.covariates = graph, model, covariates_of(graph)
        self.files = LabelFiles(graph, model.parts.layout.dimensions)
        self.images = {name: find_cases(graph.path(one.images)) for name, one in graph.sources.items() if one.images}
        if not all(self.images.values()):
            raise InputError(f"{graph.root}: no longer holds the training images. Name their graph with --graph.")

    def add(self, record: CaseRecord, result: Result, excluded: Sequence[str]) -> None:
        """The images come first, as one with no label does no harm. `result` is the record's fit, for its masks."""
        if any(one.mirrored or one.inverted for one in record.orientations.values()):
            raise InputError("its image is mirrored or inverted, unlike the training images.")
        if not record.paths or record.paths.keys() != record.grids.keys():
            raise InputError("only fits of images can join the labels. For a surface, fit with --write meshes.")
        case = record.case.replace("/", "_")
        targets = {source: self._place_for(source, case, record, result) for source in record.paths}
        with self.files.locked():
            for source, target in targets.items():
                if not target.exists():
                    store(target, partial(shutil.copyfile, record.paths[source]), None)
                    self.images[source][case] = target
            for source in targets:
                if masks := self.graph.sources[source].masks:
                    self._add_mask(source, path_of(self.graph, masks, case), result, excluded)
                    continue
                points = record.sources[source].landmarks.copy()
                points[record.sources[source].evidence == "predicted"] = np.nan  # the image did not show them
                self.files.write(source, case, points)

    def _add_mask(self, source: str, path: Path, result: Result, excluded: Sequence[str]) -> None:
        if excluded:
            raise InputError("a mask cannot say that a structure was excluded.")
        files = rendered(files_of(self.model, "mask", {source: "image"}, ["masks"]), result, "mask")
        by_ending = {Path(name).name.removeprefix("mask"): content for name, content in files.items()}
        if not (ending := next((ending for ending in by_ending if path.name.endswith(ending)), None)):
            raise InputError(f"its mask would be {' or '.join(by_ending)}, which {path.name} is not.")
        store(path, lambda draft: draft.write_bytes(by_ending[ending]), self.files.root)

    def _place_for(self, source: str, case: str, record: CaseRecord, result: Result) -> Path:
        """Where training will read the image just as the fit did."""
        image, settings, fitted = Path(record.paths[source]), self.graph.sources[source], result.images[source]
        ending, pattern = image.name.removeprefix(case_name(image)), settings.images or ""
        target = path_of(self.graph, pattern.removesuffix(".*") + ending * pattern.endswith(".*"), case)
        target = self.images[source].get(case, target)
        if target.exists():
            if not (target.samefile(image) or filecmp.cmp(target, image, shallow=False)):
                raise InputError(f"{target} is another image of that name.")
        elif image.is_dir() or ending.lower() in (".mhd", ".nhdr"):
            raise InputError(f"its image is several files. Copy them to {target} yourself.")
        elif not target.name.lower().endswith(ending.lower()):
            raise InputError(f"{image.name} does not match the source's {pattern}. End that with .* for any image.")
        row = self.covariates.row(case) if self.covariates else None
        trained = as_image(image, settings, case, fitted.dimension, covariates=row)
        if trained.units != fitted.units or not np.allclose(trained.spacing, fitted.spacing, rtol=1e-3):
            raise InputError("it was fitted with another spacing than the graph gives it.")
        return target
