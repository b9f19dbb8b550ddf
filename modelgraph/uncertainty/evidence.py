"""What each landmark of a fit rests on."""

import numpy as np

from modelgraph.arrays import Array
from modelgraph.solve.fit import Fit
from modelgraph.solve.fitter import Fitter

EVIDENCE = ("pinned", "seen", "weak", "predicted")
"""From the surest. A landmark's grade is its place here."""
PINNED, SEEN, WEAK, PREDICTED = range(len(EVIDENCE))
LEAST_SUPPORT = 0.5  # of a landmark that counts as seen


def node_grades(fitter: Fitter, fit: Fit) -> dict[str, Array]:
    """By node, before any pin."""
    parts, grades = fitter.parts, {}
    terms = (term for stage in fitter.plan.stages for problem in stage.problems for term in problem.terms)
    looking = {term.node for term in terms if term.kind == "image"} - fit.case.excluded
    for name, node in parts.nodes.items():
        grades[name] = np.full(len(node.shape.mean), PREDICTED)
        if name in looking and (view := fit.views.get(node.anatomy.source)):
            shown = view.shows(node.shape.instance(fit.state[parts.spans[name]]))
            if (seen := fit.evidence.get(name)) and seen.support is not None:
                shown &= seen.support >= LEAST_SUPPORT
            grades[name] = np.where(shown, SEEN, WEAK)
    return grades


def source_grades(fitter: Fitter, fit: Fit, source: str, of_nodes: dict[str, Array]) -> Array:
    """A shared landmark has the best of its copies'."""
    grades = np.full(len(fitter.parts.sources[source].mean), PREDICTED)
    for name, node in fitter.parts.nodes_of(source).items():
        grades[node.anatomy.indices] = np.minimum(grades[node.anatomy.indices], of_nodes[name])
    grades[[index for own, index in fit.pins if own == source]] = PINNED
    return grades


def cut_distances(fitter: Fitter, fit: Fit, source: str, grades: Array) -> Array:
    """Each landmark's from an edge of the image that cuts the source's anatomy: infinite if none does."""
    if not (view := fit.views.get(source)) or not view.occlusion or WEAK not in grades:
        return np.full(len(grades), np.inf)
    return view.occlusion.from_cut(np.nan_to_num(fitter.parts.points(fit.state, source)))
