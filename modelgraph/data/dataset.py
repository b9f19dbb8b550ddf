"""Labelled cases in memory."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from modelgraph.arrays import Array
from modelgraph.errors import InputError
from modelgraph.io.image import Image
from modelgraph.shape.anatomy import Anatomy
from modelgraph.spec import Graph

FEWEST_SHAPES = 3  # to train on. With images, warped copies make up the number.


@dataclass(frozen=True, eq=False)
class Labelled:
    """One case in one source."""

    points: Array | None
    """In the world; NaN where missing. None while it has only a mask."""
    image: Image | None = None
    mask: Image | None = None


@dataclass(frozen=True, eq=False)
class SourceData:
    cases: Mapping[str, Labelled]
    units: str
    faces: Array | None = None
    anatomies: Mapping[str, Anatomy] = field(default_factory=dict)
    """Of nodes whose points were placed on masks."""


@dataclass(frozen=True, eq=False)
class Dataset:
    sources: Mapping[str, SourceData]
    excluded: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """For each case, the generic nodes that it does not show."""

    @property
    def cases(self) -> list[str]:
        return sorted({case for source in self.sources.values() for case in source.cases})

    def subset(self, cases: Sequence[str]) -> "Dataset":
        wanted = set(cases)
        sources = {
            name: replace(source, cases={case: one for case, one in source.cases.items() if case in wanted})
            for name, source in self.sources.items()
        }
        return replace(self, sources=sources)

    def without_unusable(self, graph: Graph) -> "Dataset":
        """A source whose nodes are all excluded for a case is absent for it."""
        sources = {}
        for name, source in self.sources.items():
            own = {key for key, node in graph.generic.items() if graph.source_of(node) == name}
            cases = {case: one for case, one in source.cases.items() if not own <= self.excluded.get(case, set())}
            sources[name] = replace(source, cases=cases)
        return replace(self, sources=sources)


def subjects_of(graph: Graph, cases: Sequence[str]) -> list[str]:
    if graph.subjects is None:
        return list(cases)
    matches = {case: re.search(graph.subjects, case) for case in cases}
    if unmatched := [case for case, match in matches.items() if not match]:
        raise InputError(graph.fault(("subjects",), f'does not match the name of case "{unmatched[0]}".'))
    return [match[0] for match in matches.values() if match]


def assign_folds(subjects: Sequence[str], count: int, seed: int) -> Array:
    """Each case's fold, with all of a subject's cases in one."""
    names, owner = np.unique(subjects, return_inverse=True)
    return (np.random.default_rng(seed).permutation(len(names)) % count)[owner]


def anatomy_of(graph: Graph, name: str, data: SourceData) -> Anatomy:
    if name in data.anatomies:
        return data.anatomies[name]
    node = graph.generic[name]
    count = next(len(one.points) for one in data.cases.values() if one.points is not None)
    indices = np.array(graph.landmarks_of(node) or range(count))
    if indices.max() >= count:
        message = f"there is no landmark {indices.max()}: the files have {count}, counted from 0."
        raise InputError(graph.fault(("nodes", name, "landmarks"), message))
    order = np.array(node.outline) if isinstance(node.outline, tuple) else np.arange(len(indices))
    if order.max() >= len(indices):
        raise InputError(graph.fault(("nodes", name, "outline"), f"counts from 0 to {len(indices) - 1} in this node."))
    faces = None
    if data.faces is not None:
        own = np.full(count, -1)
        own[indices] = np.arange(len(indices))
        faces = own[data.faces][(own[data.faces] >= 0).all(1)]
    outlines = () if node.outline == "none" else (order,)
    return Anatomy(graph.source_of(node), indices, outlines, node.outline not in ("none", "open"), faces)
