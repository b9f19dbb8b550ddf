"""Finding what ruins a training silently. Sure faults are errors, and doubtful ones warnings."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from modelgraph.data.audit.cameras import unsound_cameras
from modelgraph.data.audit.conventions import misread, other_space, stand_ins, with_stand_ins
from modelgraph.data.audit.findings import Finding
from modelgraph.data.audit.images import duplicates, mismatched, outside
from modelgraph.data.audit.shapes import odd_shapes
from modelgraph.data.dataset import Dataset, anatomy_of, subjects_of
from modelgraph.data.labels import Labels
from modelgraph.data.wording import listing
from modelgraph.errors import InputError
from modelgraph.io.image import transformed
from modelgraph.spec import Graph


def audit(graph: Graph, dataset: Dataset, labels: Mapping[str, Labels]) -> tuple[list[str], list[str]]:
    """The errors and the warnings. `labels` has each source's landmarks as its files gave them."""
    errors: list[str] = []
    warnings: list[str] = []
    for name in dataset.sources:
        try:
            findings = with_stand_ins(list(_findings(graph, dataset, labels[name])), stand_ins(labels[name].cases))
            findings += other_space(
                labels[name], [labels[n] for n in labels if graph.frame_of(n) == graph.frame_of(name)]
            )
            findings += unsound_cameras(graph, dataset, name)
        except InputError as error:
            errors += error.faults
            continue
        errors += _told(graph, name, (finding for finding in findings if finding.sure))
        warnings += _told(graph, name, (finding for finding in findings if not finding.sure))
    return errors, warnings


def _findings(graph: Graph, dataset: Dataset, labels: Labels) -> Iterator[Finding]:
    name, data = labels.name, dataset.sources[labels.name]
    subjects = dict(zip(data.cases, subjects_of(graph, list(data.cases)), strict=True))
    images = {case: one.image for case, one in data.cases.items() if one.image}
    yield from duplicates(images, subjects)
    shapes = {case: one.points.copy() for case, one in data.cases.items() if one.points is not None}
    if not shapes:
        return
    indices, faults = {}, []
    for key in (key for key, node in graph.generic.items() if graph.source_of(node) == name):
        try:
            indices[key] = anatomy_of(graph, key, data).indices
        except InputError as error:
            faults += error.faults
    if faults:
        raise InputError(*faults)
    for case in shapes.keys() & dataset.excluded.keys():
        for key in dataset.excluded[case] & indices.keys():
            shapes[case][indices[key]] = np.nan
    shapes = {case: points for case, points in shapes.items() if not np.isnan(points).all()}
    pixels = {case: transformed(images[case].to_index, p) for case, p in shapes.items() if images}
    found = list(misread(labels.source, {case: labels.cases[case] for case in shapes}, images))
    if not any(finding.sure for finding in found):
        found += outside(images, pixels)
    found += odd_shapes(shapes, images)
    yield from found
    if None not in (told := {finding.case for finding in found}):
        yield from mismatched(images, {case: points for case, points in pixels.items() if case not in told})


def _told(graph: Graph, source: str, findings: Iterable[Finding]) -> Iterator[str]:
    """Cases with the same fault share a line."""
    cases: dict[str, list[str]] = {}
    for finding in findings:
        cases.setdefault(finding.text, []).extend([f'"{finding.case}"'] if finding.case is not None else [])
    place = f' in "{source}"' * (len(graph.sources) > 1)
    for text, names in cases.items():
        if names:
            yield f"case{'s' * (len(names) > 1)} {listing(names)}{place}: {text}"
        else:
            yield graph.fault(("sources", source), text)
