"""A trained graph: fit it, save it, load it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from modelgraph.compiler import Plan, compile_graph
from modelgraph.errors import InputError, suggest
from modelgraph.io.views import outline_from
from modelgraph.measures.measuring import Measures
from modelgraph.model.cases import (
    by_source,
    cameras_of,
    input_kinds,
    input_name,
    naming_cameras,
    observation_of,
    without_excluded,
)
from modelgraph.model.files import read_model, write_model
from modelgraph.model.inputs import Row, Spacing, row_of
from modelgraph.model.result import Result
from modelgraph.model.results import build_result
from modelgraph.model.state import TrainedState
from modelgraph.parallel.threads import serial_blas
from modelgraph.solve.fit import Case, Landmark
from modelgraph.solve.fitter import Fitter
from modelgraph.solve.hypotheses import best_fit
from modelgraph.solve.parts import Parts
from modelgraph.spec import Graph, load_graph
from modelgraph.spec.plugins import appearances

if TYPE_CHECKING:
    from modelgraph.study.many import Results

# What may change after training, as keys of the graph and of its nodes.
_FREE_KEYS = {"name", "description", "root", "stages", "robust", "measures", "regions", "defaults"}
_FREE_NODE_KEYS = {"alpha", "beta", "optimizer", "coupling", "deformation"}


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    plan: Plan
    trained: TrainedState

    @property
    def graph(self) -> Graph:
        return self.plan.graph

    @property
    def parts(self) -> Parts:
        return self.trained.parts

    @property
    def cases(self) -> int:
        """How many cases it was trained on."""
        return len(self.trained.states)

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process gets the model without its caches."""
        return Model, (self.plan, self.trained)

    def __repr__(self) -> str:
        return f"<Model {self.graph.name}: {len(self.parts.nodes)} structures, trained on {self.cases} cases>"

    @cached_property
    def fitter(self) -> Fitter:
        return Fitter(self.plan, self.parts, self.trained.weights)

    @cached_property
    def measures(self) -> Measures:
        return Measures(self.graph, self.parts.layout, self.trained.groups)

    @cached_property
    def file_patterns(self) -> dict[str, Any]:
        return file_patterns(self.graph)

    @property
    def held_out_errors(self) -> dict[str, float]:
        """By source, the mean landmark error in cross-validation, in its world's units. Absent where it is unknown."""
        return {name: one.mean_error for name, one in self.trained.calibrations.items()}

    @cached_property
    def inputs(self) -> dict[str, str]:
        """By source, what a fit takes for it: an `image`, a `surface` or an `outline`."""
        return input_kinds(self.graph, self.parts)

    def fit(
        self,
        image: Any = None,
        *,
        case: str | None = None,
        spacing: Spacing | None = None,
        pins: Mapping[Any, Sequence[float]] | None = None,
        exclude: Iterable[str] = (),
        maps: Mapping[str, Any] | None = None,
        covariates: Row | str | PathLike[str] | None = None,
        cameras: Mapping[str, Any] | None = None,
    ) -> Result:
        """Find the landmarks in a path, an array, an `Image`, or `{source: one of these}`.

        A source of 3D shapes takes a mesh or a point cloud, and a view with no images an outline. With nothing but
        `pins`, the result is the most probable shape through them.

        `case` defaults to the file's name; `mirror` and patterns of files read it. `pins` fixes landmarks, each
        named by an index, a name or `(source, either)`. `exclude` names nodes that the image does not show.
        `maps` gives heatmap nodes their maps, by node, in place of their files. `covariates` is the case's
        `{column: value}`, or a table that has its row, for a source whose `spacing` is a column. `cameras` gives
        views their 3×4 matrices, or files of them, in place of the graph's.
        """
        graph, given = self.graph, by_source(self.graph, self.inputs, image)
        if not given and not pins:
            raise InputError("there is no image to fit.")
        given = without_excluded(graph, self.parts, given, hidden := self.leaves(exclude))
        paths = [Path(item) for item in given.values() if isinstance(item, str | PathLike)]
        case = case or (input_name(paths[0]) if paths else None)
        row, pinned = row_of(graph, covariates, case), {self.landmark_of(key, given): key for key in pins or {}}
        solid = (graph.sources[name].view_of for name in given)
        present = dict.fromkeys([*filter(None, solid), *(source for source, _ in pinned)]) | given
        seen = {
            name: observation_of(graph, self.parts, name, item, case, spacing, row)
            for name, item in present.items()
            if name in self.parts.sources
        }
        traced = {name: graph.source_of(node) for name, node in graph.outlines.items() if name not in graph.generic}
        outlines = {name: outline_from(given[view]) for name, view in traced.items() if view in given}
        fixed = {}
        for (source, index), key in pinned.items():
            if np.shape(point := (pins or {})[key]) != (seen[source].dimension,) or not np.isfinite(point).all():
                raise InputError(f"the pin of landmark {key} must be {seen[source].dimension} numbers, not {point}.")
            fixed[source, index] = seen[source].to_world(np.array(point, float))
        views = cameras_of(graph, given, case, cameras or {})
        whole = Case(seen, case, fixed, hidden, self._files(maps or {}), views, outlines)
        with serial_blas(), naming_cameras(graph, case, cameras or {}):
            result = build_result(self.fitter, best_fit(self.fitter, whole), self.trained, self.measures)
        return replace(result, case=case, model=self, cameras=views, outlines=outlines)

    def fit_many(self, images: Any, **options: Any) -> "Results":
        """Fit a folder, a pattern, `{source: either}`, a sequence of inputs or `{case: input}`, on every core.

        `options` are those of `fit`, for every case. An image that cannot be read is a failed result.
        """
        from modelgraph.study.many import fit_many

        return fit_many(self, images, **options)

    def _files(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """What is given for a split node or a supervisor goes to all its nodes."""
        files = dict(self.file_patterns)
        for name, own in given.items():
            if not (nodes := self.leaves([name]) & files.keys()):
                raise InputError(f'the appearance of "{name}" reads no files, so it takes no maps.')
            files |= dict.fromkeys(nodes, own)
        return files

    def leaves(self, names: Iterable[str]) -> frozenset[str]:
        return leaves_of(self.plan, names)

    def landmark_of(self, key: Any, given: Iterable[str]) -> Landmark:
        """The landmark that a pin's key names, when the sources `given` have inputs."""
        present = [name if name in self.parts.sources else self.graph.sources[name].view_of or "" for name in given]
        present = list(dict.fromkeys(present)) or list(self.parts.sources)
        if not isinstance(key, tuple) and len(present) > 1:
            raise InputError(f"with several sources, a pin is named (source, landmark), not {key!r}.")
        source, landmark = key if isinstance(key, tuple) else (present[0], key)
        if source not in present and (source in self.parts.imaged or source not in self.parts.sources):
            raise InputError(f'a pin is in "{source}", which has no image.{suggest(str(source), present)}')
        names = self.graph.sources[source].indices
        index: Any = names.get(landmark, landmark)
        if isinstance(index, str) or not any(index in n.anatomy.indices for n in self.parts.nodes_of(source).values()):
            raise InputError(
                f'no node of "{source}" has a landmark {landmark!r} to pin.{suggest(str(landmark), names)}'
            )
        return source, int(index)

    def with_settings(self, settings: Iterable[str]) -> "Model":
        """With `path.to.key=value` changes that need no new training: weights, stages, optimisers and measures."""
        before = self.graph.as_mapping()
        for setting in (settings := list(settings)):
            keys = setting.partition("=")[0].strip().split(".")
            if keys[0] == "defaults" or (keys[0] not in _FREE_KEYS and not self._free_in_node(keys)):
                allowed = ", ".join(sorted(_FREE_NODE_KEYS))
                raise InputError(
                    f"--set {setting}: needs a new training. A trained model takes stages, robust, measures, regions, "
                    f"and a node's {allowed}."
                )
        if not settings:
            return self
        changed = replace(self, plan=compile_graph(load_graph(before, settings)))
        changed.measures  # noqa: B018  Their faults are told now, not once for each case.
        if not any("deformation" in setting for setting in settings):
            return changed
        # Another deformation measures the priors in other units.
        as_trained = Fitter(replace(changed.plan, graph=self.graph), self.parts, self.trained.weights)
        weights = changed.fitter.as_tuned(as_trained.converted(changed.fitter))
        return replace(changed, trained=replace(self.trained, weights=weights))

    def _free_in_node(self, keys: list[str]) -> bool:
        settings = (self.graph.appearance_of(node) for node in self.graph.generic.values())
        files = [["appearance", appearances[one.model].files] for one in settings if one]
        return keys[0] == "nodes" and len(keys) > 2 and (keys[2] in _FREE_NODE_KEYS or keys[2:] in files)

    def save(self, path: str | PathLike[str]) -> None:
        """Also writes NAME.mgcases, with the training cases' names, shapes and folder, which is not for sharing."""
        write_model(Path(path), self.graph, self.trained)


def file_patterns(graph: Graph) -> dict[str, str]:
    """By node, the files that its appearance model reads for each case."""
    settings = {name: graph.appearance_of(node) for name, node in graph.generic.items()}
    keys = {name: appearances[one.model].files for name, one in settings.items() if one}
    return {name: graph.path(getattr(settings[name], key)) for name, key in keys.items() if key}


def leaves_of(plan: Plan, names: Iterable[str]) -> frozenset[str]:
    """The generic nodes that these nodes, split or supervising ones too, stand for."""
    known = {**plan.leaves, **plan.graph.splits}
    names = [names] if isinstance(names, str) else list(names)
    for name in names:
        plan.graph.check_modelled(name)
        if name not in known:
            raise InputError(f'no node is named "{name}".{suggest(name, known)}')
    return frozenset(leaf for name in names for leaf in known[name])


def load_model(path: str | PathLike[str]) -> Model:
    return Model(*read_model(Path(path)))
