"""Each source's training cases, as the steps of a training read them."""

from dataclasses import dataclass

import numpy as np

from modelgraph.arrays import Array
from modelgraph.data.dataset import FEWEST_SHAPES, Dataset, anatomy_of
from modelgraph.errors import InputError
from modelgraph.io.cache import digest
from modelgraph.io.image import Image
from modelgraph.shape.anatomy import Anatomy
from modelgraph.shape.completion import completed
from modelgraph.shape.pose import generalised_procrustes
from modelgraph.spec import Graph


@dataclass(frozen=True, eq=False)
class TrainingSource:
    """Lists and arrays have a row for each case."""

    name: str
    units: str
    anatomies: dict[str, Anatomy]
    """Of its generic nodes."""
    cases: list[str]
    folds: Array
    images: list[Image]
    """Empty for a source of shapes alone."""
    labels: Array
    """In the world; NaN where missing or excluded."""
    points: Array
    """The labels, with the missing ones imputed."""
    mean: Array
    poses: Array
    """They place the mean on the points."""
    content: str
    """A digest of all that is learned from."""

    def shown(self, node: str) -> Array:
        """The rows that have any of a node's landmarks."""
        return np.flatnonzero(~np.isnan(self.labels[:, self.anatomies[node].indices]).all((1, 2)))


def training_source(graph: Graph, name: str, dataset: Dataset, fold_of: dict[str, int]) -> TrainingSource:
    data = dataset.sources[name]
    cases = sorted(data.cases)
    images = [image for case in cases if (image := data.cases[case].image)]
    _need_cases(graph, ("sources", name), cases)
    nodes = [key for key, node in graph.generic.items() if graph.source_of(node) == name]
    anatomies = {key: anatomy_of(graph, key, data) for key in nodes}
    labels, folds = _labels(graph, name, dataset, anatomies), np.array([fold_of[case] for case in cases])
    points = completed(labels, folds, np.random.default_rng(graph.seed))
    content, (mean, poses) = digest(images, labels, folds, graph.start, graph.seed), generalised_procrustes(points)
    source = TrainingSource(name, data.units, anatomies, cases, folds, images, labels, points, mean, poses, content)
    for key in nodes:
        _need_cases(graph, ("nodes", key), [cases[row] for row in source.shown(key)])
    return source


def _need_cases(graph: Graph, key: tuple[str, str], cases: list[str]) -> None:
    if len(cases) < FEWEST_SHAPES:
        message = f"too few cases: training needs {FEWEST_SHAPES} or more, but has {len(cases)} ({', '.join(cases)})."
        raise InputError(graph.fault(key, message))


def _labels(graph: Graph, name: str, dataset: Dataset, anatomies: dict[str, Anatomy]) -> Array:
    cases = dict(sorted(dataset.sources[name].cases.items()))
    labels = np.array([one.points for one in cases.values()])
    for row, case in zip(labels, cases, strict=True):
        for key in dataset.excluded.get(case, frozenset()) & anatomies.keys():
            row[anatomies[key].indices] = np.nan
        if np.isnan(row).all():
            raise InputError(f'case "{case}": has no landmark left in "{name}". Leave the case out.')
    rare = np.flatnonzero((~np.isnan(labels[..., 0])).sum(0) < 2)
    used = np.unique(np.concatenate([anatomy.indices for anatomy in anatomies.values()]))
    if len(needed := np.intersect1d(rare, used)):
        raise InputError(graph.fault(("sources", name), f"fewer than two cases have landmark {needed[0]}."))
    labels[:, rare] = labels[:, np.resize(used, len(rare))]  # in no node, so a stand-in does no harm
    return labels


def twins_of(graph: Graph) -> dict[str, str]:
    """For each node that another mirrors, that other."""
    return {node.mirror_of: name for name, node in graph.generic.items() if node.mirror_of}
