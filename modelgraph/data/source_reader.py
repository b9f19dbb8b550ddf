"""Reading one source's images, landmarks and masks, and pairing them by case."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from modelgraph.data.coordinates import placed
from modelgraph.data.dataset import Labelled, SourceData
from modelgraph.data.labels import Labels, place_of
from modelgraph.data.mask_files import in_one_numbering, read_mask
from modelgraph.data.results import unchecked
from modelgraph.errors import InputError, refuse
from modelgraph.io.cases import find_cases
from modelgraph.io.image_files import image_from
from modelgraph.io.landmarks import Landmarks
from modelgraph.model.inputs import as_image, covariates_of
from modelgraph.spec import Graph


class SourceReader:
    def __init__(
        self,
        graph: Graph,
        name: str,
        images: dict[str, Any] | None,
        points: dict[str, Any] | None,
        masks: dict[str, Any] | None,
    ) -> None:
        self.graph, self.name, self.source = graph, name, graph.sources[name]
        self.covariates = covariates_of(graph) if isinstance(self.source.spacing, str) else None
        images = images if images is not None else self._find(self.source.images)
        self.masks = masks if masks is not None else self._find(self.source.masks) if points is None else {}
        self.labels = Labels.of(graph, name, images) if points is None else Labels(graph, name, images)
        if points is not None:
            self.labels.pieces[None] = points
        self.images, self.faults, self.warnings = self.labels.images, self.labels.faults, self.labels.warnings
        patterns: list[tuple[str, str | None, Any]] = [("images", self.source.images, self.images)]
        patterns.append(("masks", self.source.masks, self.masks or points))
        for pattern in self.source.landmarks if points is None and not self.labels.accepted else ():
            patterns.append(("landmarks", pattern, self.labels.pieces[graph.path(pattern)]))
        refuse(
            graph.fault(("sources", name, key), f"no file matches {graph.path(pattern)}. Check the pattern and `root`.")
            for key, pattern, found in patterns
            if pattern and not found
        )
        self.labelled = {*self.labels.known, *self.masks}
        if not self.labels.pieces and not self.labelled:
            raise InputError(graph.fault(("sources", name), "needs `landmarks` or `masks` to learn from."))

    def _find(self, pattern: str | None) -> dict[str, Any]:
        return find_cases(self.graph.path(pattern)) if pattern else {}

    def where(self, case: str) -> str:
        """Its labels would be."""
        return place_of(case, next(iter(self.labels.pieces), self.graph.path(self.source.masks or "")))

    def read(self, cases: Sequence[str]) -> SourceData:
        present = [case for case in cases if case in self.labelled]
        try:
            marks = {} if self.masks else self.labels.read(present)
        except InputError as error:
            self.faults += error.faults
            marks = {}
        for warning in unchecked(self.labels):
            self.labels.warn(warning)
        wanted = present if self.masks else marks
        read = self.labels.each(lambda case: self._case(case, marks.get(case)), wanted, f"Reading {self.name}")
        units = self._units({case: units for case, (_, units) in read.items()})
        points = {case: one.points for case, (one, _) in read.items() if one.points is not None}
        points = dict(self.labels.traces.resampled(marks, points))
        labelled = {case: replace(one, points=points.get(case)) for case, (one, _) in read.items()}
        labelled, warnings = in_one_numbering(self.graph, self.name, labelled)
        self.warnings += warnings
        return SourceData(labelled, units, next((m.faces for m in marks.values() if m.faces is not None), None))

    def _units(self, units: dict[str, str]) -> str:
        if self.covariates:
            advice = f'has no "{self.source.spacing}" in {self.covariates.table.path}.'
        elif any(marks.scale for marks in self.labels.cases.values()):
            advice = "has no SCALE, though other cases have. Give the source a `spacing` for it, or leave it out."
        elif self.images or self.masks:
            advice = "its image has no spacing, though others have. Give the source a `spacing`."
        else:
            advice = "its landmarks are in px, though others are in mm. Give the source its `units`."
        if self.covariates or len(set(units.values())) > 1:
            self.faults += [f'case "{case}": {advice}' for case, unit in units.items() if unit == "px"]
        return next(iter(units.values()), "px")

    def _case(self, case: str, marks: Landmarks | None) -> tuple[Labelled, str]:
        """With its units."""
        image, row = None, self.covariates.row(case) if self.covariates else {}
        if self.images or self.source.images:
            if case not in self.images and case.rpartition("#")[0] in self.images:
                raise InputError("its image has several sets of landmarks. Keep one, or leave these cases out.")
            if case not in self.images:
                where = place_of(case, self.source.images and self.graph.path(self.source.images))
                raise InputError(f"has labels but no image: {where} is missing.")
            # Only its landmarks tell whether an array is a volume or a colour picture.
            image = image_from(self.images[case], marks.points.shape[1] if marks else None)
            image = as_image(image, self.source, case, None, covariates=row)
        if marks is None:
            mask = read_mask(self.masks[case], self.source, case, image, row)
            return Labelled(None, image, mask), (image or mask).units
        points, units, image = placed(self.labels.source, case, marks, image, row)
        return Labelled(points, image), units
