"""The statistics of a generic or connecting node."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from modelgraph.arrays import Array
from modelgraph.compiler import compile_graph
from modelgraph.data.dataset import subjects_of
from modelgraph.errors import InputError, refuse, require, suggest
from modelgraph.io.covariates import Covariates
from modelgraph.io.table import heading, read_table
from modelgraph.model import Model
from modelgraph.model.inputs import covariates_of
from modelgraph.shape.pose import generalised_procrustes
from modelgraph.spec import Graph, load_graph
from modelgraph.statistics.alignment import Alignment, Structure, arranged, by_frame
from modelgraph.statistics.analysis import Analysis
from modelgraph.statistics.cohort import Cohort, cohort_of, counted
from modelgraph.statistics.terms import Term, is_missing, warn_of_doubts

SIZE = "size"
FEWEST = 3  # cases, and points in a shape
MAX_PERMUTATIONS = 1_000_000
_log = logging.getLogger("modelgraph")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ShapeStatistics(Analysis):
    """A node's shape. For a connecting node, that is its structures' shapes together, each aligned by itself."""

    given: Graph | Model
    structures: Mapping[str, Analysis] = field(default_factory=dict)
    """Of a connecting node: each by itself, over the cases that have it."""
    layout: Analysis | None = None
    """Of a connecting node: how the structures of each frame lie, whatever their shapes."""

    def summary(self) -> dict[str, Any]:
        """What `stats --json` prints."""
        figures = {"node": self.name, **super().summary(), "permutations": self.permutations}
        if self.structures:
            figures["structures"] = {name: one.summary() for name, one in self.structures.items()}
        return figures | ({"layout": self.layout.summary()} if self.layout else {})

    def score(self, landmarks: Any) -> dict[str, Array]:
        """The scores of new cases, which are given as `stats` takes `landmarks`, on these modes."""
        nodes = [one.name for one in self.alignment.structures]
        cohort = cohort_of(self.given, nodes, landmarks, None).showing(nodes)
        _tell("new cases", cohort)
        rows = self.alignment(cohort.points) if len(cohort.cases) else self.shapes[:0]
        return dict(zip(cohort.cases.tolist(), (rows - self.mean) @ self.modes.T, strict=True))


def stats(
    graph: Graph | Model | str | PathLike[str] | Mapping[str, Any],
    node: str,
    terms: str | Iterable[str] = (),
    *,
    landmarks: Any = None,
    covariates: Any = None,
    cases: Iterable[str] | None = None,
    categorical: str | Iterable[str] = (),
    permutations: int = 9999,
) -> ShapeStatistics:
    """Procrustes ANOVA of a node's shape on covariates and on `size`, each term given the others.

    `landmarks` stands in for the graph's labels: a table, a folder that `fit` wrote, results, or arrays as
    `train` takes them. `covariates` stands in for the graph's table: a file or a pandas table. `categorical` names
    the terms whose numbers are codes of groups.
    """
    given = graph if isinstance(graph, Graph | Model) else load_graph(graph)
    graph = given.graph if isinstance(given, Model) else given
    leaves, names = _leaves(graph, node), _names(terms)
    if not 1 <= permutations <= MAX_PERMUTATIONS:
        raise InputError(f"the number of permutations must be from 1 to {MAX_PERMUTATIONS:,}, not {permutations}.")
    design = _Design(graph, names, _names(categorical), covariates, permutations)
    cohort = design.complete(cohort_of(given, leaves, landmarks, None if cases is None else list(map(str, cases))))
    whole = _enough(node, cohort.showing(leaves))
    _tell(node, whole)
    structures = arranged([_structure(graph, leaf, cohort.showing([leaf])) for leaf in leaves], whole.points)
    shaped = [one for one in structures if len(one.reference) >= FEWEST]
    together = [one for own in by_frame(structures) if len(own) > 1 for one in own]
    if len(structures) > 1 and not together:
        _log.info(f'"{node}" has no layout to test, as its sources share no `frame`.')
    main = design.analysis(node, Alignment(structures, layout=not shaped), whole)
    apart = [(one, cohort.showing([one.name])) for one in shaped if len(structures) > 1]
    found = ShapeStatistics(
        **{one.name: getattr(main, one.name) for one in fields(main) if one.init},
        given=given,
        structures={one.name: design.analysis(one.name, Alignment([one]), own) for one, own in apart},
        layout=design.analysis(f"{node} (arrangement)", Alignment(together, True), whole)
        if together and shaped
        else None,
    )
    if not found.scores.size:
        raise InputError(f'"{node}" has the same shape in every case.')
    warn_of_doubts(found.covariates, found.contrasts)
    found.summary()  # so that a part that cannot be tested is refused now
    return found


class _Design:
    """What is tested, and how."""

    def __init__(self, graph: Graph, terms: list[str], groups: list[str], covariates: Any, permutations: int) -> None:
        self.graph, self.terms, self.permutations = graph, terms, permutations
        self.columns, self.groups = [name for name in terms if heading(name) != SIZE], set(map(heading, groups))
        self.table = _table(graph, covariates) if self.columns else None
        known = set(map(heading, self.columns))
        refuse(f'"{name}" is categorical, but not among the terms.' for name in groups if heading(name) not in known)
        if self.table:
            if len(self.columns) < len(terms) and SIZE in self.table.columns:
                raise InputError(f'{self.table.table.path}: "{SIZE}" is the shape\'s own size. Rename that column.')
            for name in self.columns:
                self.table.values(name, [])  # a mistyped name or number is told before the shapes are read

    def _values(self, name: str, cases: Array) -> Array:
        assert self.table
        values = self.table.values(name, cases.tolist())
        if heading(name) in self.groups and values.dtype.kind == "f":
            return np.array([f"{value:.15g}" if np.isfinite(value) else "" for value in values], str)
        return values

    def complete(self, cohort: Cohort) -> Cohort:
        """The cases that have every covariate."""
        for name in self.columns:
            cohort = cohort.only(~is_missing(self._values(name, cohort.cases)), f'it has no "{name}"')
        return cohort

    def analysis(self, name: str, alignment: Alignment, cohort: Cohort) -> Analysis:
        cases, sizes = cohort.cases.tolist(), alignment.sizes(cohort.points)
        if SIZE in map(heading, self.terms) and not sizes.all():
            raise InputError(f'{name} has no "{SIZE}", as each of its structures is one point.')
        terms = [
            Term(one, self._values(one, cohort.cases)) if one in self.columns else Term(one, sizes, logarithmic=True)
            for one in self.terms
        ]
        subjects = np.unique(subjects_of(self.graph, cases), return_inverse=True)[1]
        shapes, seed = alignment(cohort.points), self.graph.seed
        return Analysis(
            name, alignment, cases, shapes, sizes, subjects, terms, cohort.left_out, self.permutations, seed
        )


def _names(given: str | Iterable[str]) -> list[str]:
    names = [name.strip() for item in ([given] if isinstance(given, str) else given) for name in item.split(",")]
    return list({heading(name): name for name in names if name}.values())


def _leaves(graph: Graph, node: str) -> list[str]:
    graph.check_modelled(node)
    if node not in graph.generic and node not in graph.connecting:
        hint = suggest(node, [*graph.generic, *graph.connecting])
        raise InputError(f'no generic or connecting node is named "{node}".{hint}')
    return list(compile_graph(graph).leaves[node])


def _table(graph: Graph, given: Any) -> Covariates:
    if given is not None and not isinstance(given, str | PathLike):
        frame = require("pandas", "frames").DataFrame(given)
        text = frame.to_csv(index_label=frame.index.name or "index")  # it names the rows if no column does
        return Covariates(read_table(Path("covariates"), text=text), graph.subjects)
    if (table := covariates_of(graph, given)) is None:
        raise InputError("there are no covariates. Name a table in the graph's `covariates`, or by --covariates.")
    return table


def _structure(graph: Graph, name: str, cohort: Cohort) -> Structure:
    anatomy = cohort.anatomies[name]
    mean = generalised_procrustes(cohort.points[anatomy.source][:, anatomy.indices])[0]
    return Structure(name, anatomy, graph.frame_of(anatomy.source), cohort.units[anatomy.source], mean)


def _enough(node: str, cohort: Cohort) -> Cohort:
    if len(cohort.cases) < FEWEST:
        raise InputError(f'too few cases: {len(cohort.cases)} can be used for "{node}".', *counted(cohort.left_out))
    return cohort


def _tell(what: str, cohort: Cohort) -> None:
    for line in counted(cohort.left_out):
        _log.warning(f"{what}: {line}")
