"""Reading a graph's data from files or arrays, with every fault told at once."""

import logging
from collections.abc import Iterable, Mapping
from typing import Any

from modelgraph.compiler import compile_graph
from modelgraph.data.audit import audit
from modelgraph.data.dataset import Dataset
from modelgraph.data.source_reader import SourceReader
from modelgraph.errors import InputError, refuse
from modelgraph.io.cases import suggest_case
from modelgraph.model.model import leaves_of
from modelgraph.spec import Graph

Exclusions = Mapping[str, Iterable[str]]


def load_dataset(
    graph: Graph,
    cases: Iterable[str] | None = None,
    images: Any = None,
    landmarks: Any = None,
    exclude: Exclusions | None = None,
    masks: Any = None,
) -> Dataset:
    """Sure faults are refused, and doubtful ones logged as warnings.

    `images`, `landmarks` and `masks` stand in for the files: a sequence or `{case: …}`, or `{source: one of these}`.
    """
    dataset, faults, warnings = examine(graph, cases, images, landmarks, exclude, masks)
    for warning in warnings:
        logging.getLogger("modelgraph").warning("warning: %s", warning)
    refuse(faults)
    return dataset


def examine(
    graph: Graph,
    cases: Iterable[str] | None = None,
    images: Any = None,
    landmarks: Any = None,
    exclude: Exclusions | None = None,
    masks: Any = None,
) -> tuple[Dataset, list[str], list[str]]:
    """The cases that could be read, the faults, and the warnings."""
    used = {graph.source_of(node) for node in graph.generic.values()}
    given = [_by_source(graph, one) for one in (images, landmarks, masks)]
    faults: list[str] = []
    readers = []
    for name in filter(used.__contains__, graph.sources):
        try:
            readers.append(SourceReader(graph, name, *(one.get(name) for one in given)))
        except InputError as error:
            faults += error.faults
    if faults:
        return Dataset({}), faults, []
    labelled = sorted({case for reader in readers for case in reader.labelled})
    wanted = labelled if cases is None else sorted({cases} if isinstance(cases, str) else set(map(str, cases)))
    for count, case in enumerate(sorted(set(wanted) - set(labelled))):
        hint = suggest_case(case, labelled) if count < 20 else ""
        faults.append(f'case "{case}": has no labels, as {readers[0].where(case)} is missing.{hint}')
    known = {*labelled, *(case for reader in readers for case in reader.images)}
    excluded = _excluded(graph, exclude or {}, known, faults)
    dataset = Dataset({reader.name: reader.read(wanted) for reader in readers}, excluded)
    faults += [fault for reader in readers for fault in sorted(reader.faults, key=str.lower)]
    if not faults:
        empty = [name for name, source in dataset.sources.items() if not source.cases]
        faults += [graph.fault(("sources", name), "none of the cases is in this source.") for name in empty]
    errors, warnings = audit(graph, dataset, {reader.name: reader.labels for reader in readers})
    return dataset, faults + errors, [warning for reader in readers for warning in reader.warnings] + warnings


def _excluded(graph: Graph, exclude: Exclusions, known: set[str], faults: list[str]) -> dict[str, frozenset[str]]:
    excluded, plan = {}, compile_graph(graph) if exclude else None
    for case, nodes in exclude.items():
        try:
            if str(case) not in known:
                raise InputError(f"there is no such case.{suggest_case(str(case), sorted(known))}")
            assert plan
            excluded[str(case)] = leaves_of(plan, nodes)
        except InputError as error:
            faults.append(f'exclusions of case "{case}": {error}')
    return excluded


def _by_source(graph: Graph, given: Any) -> dict[str, dict[str, Any]]:
    if given is None:
        return {}
    if not isinstance(given, Mapping) or not given.keys() <= graph.sources.keys():
        if len(graph.sources) > 1:
            raise InputError(f"the graph has several sources, so give arrays by source: {', '.join(graph.sources)}.")
        given = dict.fromkeys(graph.sources, given)
    return {
        name: {str(c): item for c, item in (items.items() if isinstance(items, Mapping) else enumerate(items))}
        for name, items in given.items()
    }
