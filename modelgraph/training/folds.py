"""For each training case, a fitter none of whose parts has seen it."""

from dataclasses import replace
from functools import cache

from modelgraph.appearance.protocol import FOLDS, Learned
from modelgraph.compiler import Plan
from modelgraph.parallel import spread
from modelgraph.solve.fitter import Fitter
from modelgraph.solve.parts import Parts
from modelgraph.solve.placing import Inputs
from modelgraph.training.connections import Truth, train_connections
from modelgraph.training.dataset import Dataset
from modelgraph.training.rehearsal import Rehearsal
from modelgraph.training.sources import SourceTraining


def rehearsals(
    plan: Plan,
    parts: Parts,
    truth: Truth,
    learned: dict[str, Learned],
    sources: dict[str, SourceTraining],
    dataset: Dataset,
) -> list[Rehearsal]:
    if not any(source.images for source in sources.values()):
        return []
    connections = spread(lambda fold: train_connections(plan, parts, truth, fold), range(FOLDS))

    @cache
    def fitter(fold: int, own: tuple[tuple[str, int], ...]) -> Fitter:
        """Sources with different cases have different folds, so a case may need a mix of them."""
        folds = dict.fromkeys(sources, fold) | dict(own)
        starts = {
            name: replace(parts.sources[name], start=sources[name].start.held_out[folds[name]]) for name in sources
        }
        nodes = {
            name: replace(
                node, appearance=learned[name].held_out[folds[node.anatomy.source]] if name in learned else None
            )
            for name, node in parts.nodes.items()
        }
        return Fitter(plan, Parts(starts, nodes, connections[fold]))

    rows = {name: {case: row for row, case in enumerate(s.cases)} for name, s in sources.items() if s.images}
    found = []
    for case, fold in zip(dataset.cases, truth.folds.tolist(), strict=True):
        if own := {name: row_of[case] for name, row_of in rows.items() if case in row_of}:
            images = {name: sources[name].images[row] for name, row in own.items()}
            inputs = Inputs(images, case, excluded=dataset.excluded.get(case, frozenset()))
            folds = tuple((name, int(sources[name].folds[row])) for name, row in own.items())
            labels = {name: sources[name].labels[row] for name, row in own.items()}
            found.append(Rehearsal(fitter(fold, folds), inputs, labels))
    return found
