"""A graph and its cases as the viewer reads them, whether from the report's own text or from a server."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import PurePath
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex

from modelgraph.arrays import Array
from modelgraph.evaluation.cases import CaseScore, mean_of
from modelgraph.measures.measuring import Measures
from modelgraph.model import Model
from modelgraph.model.inputs import is_mirrored
from modelgraph.model.record import CaseRecord
from modelgraph.report import solids, style
from modelgraph.report.constructions import Constructions
from modelgraph.report.embedding import digest, number, without_folders
from modelgraph.report.panes import SLICES, Pane, ellipses

Pins = Sequence[Sequence[Any]]
"""[source, landmark, point] for each. An absent landmark has None for its point."""
Panes = Mapping[str, Sequence[Pane]]
"""Of each source that is shown."""

_LETTERS = {"seen": "s", "weak": "w", "predicted": "p", "pinned": "x"}


class Views:
    """`encode` writes a table of numbers. Names are never keys, so that the script cannot take one for its own."""

    def __init__(
        self,
        measures: Measures,
        encode: Callable[[Array], Any],
        names: Iterable[str] | None = None,
        model: Model | None = None,
    ) -> None:
        self.means = {name: one.mean for name, one in model.parts.sources.items()} if model else {}
        self.measures, self.graph, self.layout, self.encode = measures, measures.graph, measures.layout, encode
        self.names = list(measures.names if names is None else names)
        self.sources = list(self.layout.dimensions)
        self.constructions = Constructions(measures)

    def about(self, stages: Sequence[str]) -> dict[str, Any]:
        graph, anatomies, definitions = self.graph, self.layout.anatomies, self.measures.definitions
        return {
            # Corrections that the browser has stored hold for any model of these landmarks.
            "key": digest(graph.name, self.sources, [(one.source, one.indices.tolist()) for one in anatomies.values()]),
            "sources": [
                {
                    "name": name,
                    "dimension": dimension,
                    "imaged": graph.sources[name].images is not None,
                    "names": [[index, label] for label, index in graph.sources[name].indices.items()],
                }
                for name, dimension in self.layout.dimensions.items()
            ],
            "nodes": [
                {
                    "name": name,
                    "colour": style.PALETTE[place % len(style.PALETTE)],
                    "source": self.sources.index(anatomy.source),
                    "indices": anatomy.indices.tolist(),
                    "outlines": [run.tolist() for run in anatomy.outlines],
                    "closed": bool(anatomy.closed),
                    "faces": None if anatomy.surface is None else anatomy.surface.tolist(),
                }
                for place, (name, anatomy) in enumerate(anatomies.items())
            ],
            "measures": [
                {"name": name, "normal": definitions[name].normal if name in definitions else None}
                for name in self.names
            ],
            "stages": list(stages),
            "slices": list(SLICES.items()),
            "colours": {"weak": style.WEAK, "pinned": style.PINNED, "truth": style.TRUTH, "nodes": style.PALETTE}
            | {"silhouette": style.SILHOUETTE, "absent": solids.NO_DATA, "scale": _colour_scale()},
        }

    def row(
        self, record: CaseRecord, pins: Pins | None = None, checked: str = "", score: CaseScore | None = None
    ) -> dict[str, Any]:
        """What the list of cases needs, with nothing for what is blank. By default the pins are the fit's own."""
        message = record.message
        for path in record.paths.values():
            message = message.replace(str(path), PurePath(path).name)
        labelled = [name for name in record.truth if name in record.sources]
        errors = (np.linalg.norm(record.sources[name].landmarks - record.truth[name], axis=1) for name in labelled)
        if pins is None:
            pins = [
                (name, index, points.landmarks[index])
                for name, points in record.sources.items()
                for index in np.flatnonzero(points.evidence == "pinned")
            ]
        return _without_blanks(
            name=record.case,
            key=case_key(record.case, record.paths),
            status=record.status,
            checked=checked,
            message=without_folders(message),
            doubt=number(record.doubt),
            error=number(score.error if score else mean_of(*errors)),
            dice=number(score.dice) if score else None,
            measures=[self._measure(record, name, score.true_measures if score else {}) for name in self.names],
            pins=sorted(
                [self.sources.index(source), int(index), None if point is None else list(map(float, point))]
                for source, index, point in pins
            ),
        )

    def _measure(self, record: CaseRecord, name: str, truths: Mapping[str, float]) -> dict[str, Any] | None:
        if not (measure := record.intervals.get(name)):
            return None
        cells = {
            key: number(cell) if isinstance(cell, float | int) else cell for key, cell in measure._asdict().items()
        }
        truth = truths.get(name, np.nan)
        return _without_blanks(
            **cells, truth=number(truth) if measure.category is None else self.measures.category(name, truth)
        )

    def solid_sources(self, record: CaseRecord) -> list[str]:
        """Those that are shown as surfaces, whatever panes they are given."""
        return solids.solid_sources(self.graph, self.layout, record) if self.means else []

    def landmarks(self, record: CaseRecord, panes: Panes) -> list[Any]:
        surfaces = self.solid_sources(record)
        panes = {**panes, **dict.fromkeys(surfaces, ())}

        def of(source: str) -> dict[str, Any]:
            points, spacing = record.sources[source], abs(self._scales(record, source))
            return {
                "points": self.encode(points.landmarks),
                "evidence": "".join(map(_LETTERS.__getitem__, points.evidence)).rstrip("s"),
                "given": source in record.grids,
                "solid": source in surfaces
                and {
                    "axes": solids.upright(points.landmarks, self.means[source]).tolist(),
                    "observed": source in record.clouds,
                },
                "cursor": [pane.level for pane in sorted(panes[source], key=lambda pane: -sum(pane.axes))],
                "panes": [
                    {
                        "name": pane.name,
                        "axes": pane.axes,
                        "start": pane.start.tolist(),
                        "end": pane.end.tolist(),
                        "levels": np.round(pane.levels, 3).tolist(),
                        "spacing": spacing[list(pane.axes)].tolist(),
                    }
                    for pane in panes[source]
                ],
            }

        return [of(name) if name in panes else None for name in self.sources]

    def details(self, record: CaseRecord, panes: Panes, pictures: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
        """`pictures` has the `window` of each source whose image can be shown, and what else the page needs for it."""
        surfaces, projections = self.solid_sources(record), list(solids.projections(self.graph, self.layout, record))
        panes = {**panes, **dict.fromkeys(surfaces, ())}

        def of(source: str) -> dict[str, Any]:
            points = record.sources[source]
            return {
                **pictures.get(source, {}),
                **(self._solid(record, source, projections) if source in surfaces else {}),
                "silhouettes": [self._segments(one) for one in projections if one.view == source],
                "ellipses": [self.encode(ellipses(points.covariance, pane.axes)) for pane in panes[source]],
                "radii": self.encode(points.radius95[:, None]),
                "stages": [self.encode(stage.landmarks[source]) for stage in record.stages[:-1]],
                "truth": self.encode(record.truth[source]) if source in record.truth else None,
            }

        points = {name: one.landmarks for name, one in record.sources.items()}
        figures = self.constructions.of(points, {name: self._scales(record, name) for name in points})
        return {
            "sources": [of(name) if name in panes else None for name in self.sources],
            "constructions": [
                [[self.sources.index(source), *rest] for source, *rest in figures.get(name, [])] for name in self.names
            ],
        }

    def _solid(self, record: CaseRecord, source: str, projections: Sequence[solids.Projection]) -> dict[str, Any]:
        colourings, strays = solids.colourings(self.layout, record, source), np.zeros(0)
        if "distance" in colourings:  # the colours tell of the points that are within their scale
            far = solids.misses_of(self.layout, record, source) > solids.scale_end(colourings["distance"])
            strays = record.clouds[source][far]
        return {
            "strays": self.encode(strays) if len(strays) else [],
            "colourings": [
                {
                    "key": key,
                    "title": solids.TITLES[key],
                    "values": self.encode(own[:, None]),
                    "end": solids.scale_end(own),
                }
                for key, own in colourings.items()
            ],
            "projections": [
                {"name": one.view, "outline": self.encode(one.outline), "silhouette": self._segments(one)}
                for one in projections
                if one.outline is not None and self.graph.sources[one.view].view_of == source
            ],
        }

    def _segments(self, projection: solids.Projection) -> Any:
        return self.encode(projection.silhouette.reshape(-1, 4))

    def _scales(self, record: CaseRecord, source: str) -> Array:
        """From the user's coordinates to the world's."""
        grid, dimension = record.grids.get(source), self.layout.dimensions[source]
        scales = np.array(grid.spacing, float) if grid and dimension == 2 else np.ones(dimension)
        found = source in record.orientations and record.orientations[source].mirrored
        scales[0] *= -1 if found != is_mirrored(self.graph.sources[source], record.case) else 1
        return scales


def case_key(case: str, paths: Mapping[str, Any]) -> str:
    """Under which the browser stores its corrections. Another study may have a case of the same name."""
    return digest(case, sorted(map(str, paths.values())))


def _colour_scale() -> list[str]:
    return [to_hex(colour) for colour in colormaps[solids.COLOUR_MAP](np.linspace(0, 1, 32))]


def _without_blanks(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None and value not in ("", [])}
