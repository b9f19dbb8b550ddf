"""All that can be told of a graph's data without training it."""

from collections.abc import Iterable

from modelgraph.data.dataset import FEWEST_SHAPES, Dataset, anatomy_of, subjects_of
from modelgraph.data.loading import Exclusions, examine
from modelgraph.data.wording import listing
from modelgraph.errors import InputError
from modelgraph.measures.groups import resolve_groups
from modelgraph.measures.measuring import Measures
from modelgraph.model.inputs import covariates_of
from modelgraph.shape.anatomy import Layout
from modelgraph.spec import Graph
from modelgraph.uncertainty.review import FEWEST_SUBJECTS


def check_data(
    graph: Graph, cases: Iterable[str] | None = None, exclude: Exclusions | None = None
) -> tuple[int, list[str], list[str]]:
    """The number of cases, the faults and the warnings."""
    dataset, faults, warnings = examine(graph, cases, exclude=exclude)
    try:
        groups = resolve_groups(graph)
        if (
            (graph.measures or graph.regions or groups)
            and dataset.sources
            and all(s.cases for s in dataset.sources.values())
        ):
            Measures(graph, layout_of(graph, dataset), groups)
    except InputError as error:
        faults += error.faults
    try:
        covariates = covariates_of(graph)
        if covariates and (lacking := [case for case in dataset.cases if not covariates.row(case)]):
            warnings.append(f"{covariates.table.path}: has no row for {listing(lacking)}.")
    except InputError as error:
        faults += error.faults
    for name, source in dataset.sources.items() if not faults else ():
        subjects = len(set(subjects_of(graph, list(source.cases))))
        if not graph.sources[name].images and len(source.cases) < FEWEST_SHAPES:
            message = f"too few cases to train: {len(source.cases)} of {FEWEST_SHAPES}."
            warnings.append(graph.fault(("sources", name), message))
        elif graph.sources[name].images and subjects < FEWEST_SUBJECTS:
            message = f"it will train, but every fit is for review until there are {FEWEST_SUBJECTS} subjects."
            warnings.append(graph.fault(("sources", name), message))
    return len(dataset.cases), faults, warnings


def layout_of(graph: Graph, dataset: Dataset) -> Layout:
    if any(graph.sources[name].masks and not source.anatomies for name, source in dataset.sources.items()):
        from modelgraph.data.masks import with_points

        dataset = with_points(graph, dataset)
    points = {name: next(iter(source.cases.values())).points for name, source in dataset.sources.items()}
    return Layout(
        {key: anatomy_of(graph, key, dataset.sources[graph.source_of(node)]) for key, node in graph.generic.items()},
        {name: first.shape[1] for name, first in points.items() if first is not None},
        {name: source.units for name, source in dataset.sources.items()},
    )
