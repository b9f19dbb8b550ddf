"""A first graph for a folder of labelled data."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
import yaml

from modelgraph.appearance.protocol import FOLDS
from modelgraph.arrays import Array, spaced_indices
from modelgraph.data.audit.conventions import mending
from modelgraph.data.discovery import FEWEST, MAX_LABELS, Finding, discover
from modelgraph.data.graph_text import SPACING_HINT, listed, quoted, wiring
from modelgraph.data.labels import Labels
from modelgraph.data.loading import examine
from modelgraph.errors import InputError
from modelgraph.io.image_files import read_image
from modelgraph.io.landmarks import SUPPORTED
from modelgraph.io.landmarks.marks import Cases
from modelgraph.shape.completion import completed
from modelgraph.shape.partition import parts_of
from modelgraph.spec import Graph, load_graph

SAMPLED_CASES = {"landmarks": 200, "images": 20}
MAX_NAMES = 200
TRACED_POINTS = 40
Nodes = dict[str, str]
"""Each generic node's settings, as YAML."""


class Proposal(NamedTuple):
    text: str
    summary: str
    notes: list[str]


def propose(folder: Path, graph_folder: Path) -> Proposal:
    """The YAML of a graph for the data in `folder`, to be saved in `graph_folder`. It is tried on some of the cases."""
    (found, *others), passed_over = discover(folder)
    names, nodes = ((), _mask_nodes(found)) if found.masks else _landmark_nodes(folder, found)
    source, notes = list(_source(found, names)), []
    faults, tried = _faults(folder, found, source, nodes)
    for setting in dict.fromkeys(setting for fault in faults for setting in mending(fault)):
        source.append(f"{setting}  # The landmarks fit the images only so.")
        notes.append(f"Set `{setting}`, as the landmarks fit the images only so.")
    if notes:
        faults, tried = _faults(folder, found, source, nodes)
    if 2 * len(faults) > tried or any(not fault.startswith("case") for fault in faults):
        raise InputError(f"{folder}: {found.labels.pattern} would not be read rightly.", *faults[:5])
    notes += [f"Needs mending: {fault}" for fault in faults] + [f"Passed over {line}" for line in passed_over]
    lines = [
        f"# Proposed from {len(found.cases)} labelled cases. Rename the parts, then run `modelgraph check`.",
        "version: 1",
        f"root: {quoted(Path(os.path.relpath(folder.resolve(), graph_folder.resolve())).as_posix())}",
        "# subjects: '^[^_]+'  # if a person has several cases: the part of a case's name that they share",
        "",
        "sources:",
        "  main:",
        *(f"    {line}" for line in [*source, *_hints(found)]),
        *(f"  # Also in the folder, and not used: {quoted(other.labels.pattern)}" for other in others[:5]),
        "",
        "nodes:",
        "  # One node for each label."
        if found.masks
        else "  # Outlines, then landmarks that move together. Indices count from 0.",
        *(f"  {name}: {{kind: generic, {settings}}}" for name, settings in nodes.items()),
        *wiring(list(nodes)),
    ]
    files = " and ".join(files.pattern for files in (found.images, found.labels) if files)
    summary = f"{len(found.cases)} cases in {files}, as {len(nodes)} part{'s' * (len(nodes) > 1)}"
    return Proposal("\n".join(lines) + "\n", summary, notes)


def _graph(folder: Path, source: Sequence[str], nodes: Nodes) -> Graph:
    generic = {name: yaml.safe_load(f"{{kind: generic, {settings}}}") for name, settings in nodes.items()}
    sources = {"main": yaml.safe_load("\n".join(source))}
    return load_graph({"root": str(folder.absolute()), "sources": sources, "nodes": generic})


def _sample(found: Finding, kind: str) -> list[str]:
    return [found.cases[place] for place in spaced_indices(len(found.cases), SAMPLED_CASES[kind])]


def _faults(folder: Path, found: Finding, source: Sequence[str], nodes: Nodes) -> tuple[list[str], int]:
    """What `check` would say of some of the cases, and how many those are."""
    cases = _sample(found, "images" if found.images else "landmarks")
    faults = examine(_graph(folder, source, nodes), cases)[1]
    return [fault.removeprefix("graph: ") for fault in faults if fault != SUPPORTED], len(cases)


def _source(found: Finding, names: Sequence[str] = ()) -> Iterator[str]:
    if found.images:
        yield f"images: {quoted(found.images.pattern)}"
    yield f"{'masks' if found.masks else 'landmarks'}: {quoted(found.labels.pattern)}"
    if 0 < len(names) <= MAX_NAMES:
        yield f"names: {listed(names)}"


def _hints(found: Finding) -> Iterator[str]:
    if getattr(found.labels.cases[found.cases[0]], "scale", None):
        yield "# units: mm  # if SCALE is in mm. TPS does not say, so lengths are in px until you do."
    elif found.images and not read_image(found.images.cases[found.cases[0]]).spacing_from:
        yield SPACING_HINT


def _mask_nodes(found: Finding) -> Nodes:
    masks = []
    for case in _sample(found, "images"):
        with suppress(InputError):
            masks.append(np.unique(read_image(found.labels.cases[case], labels=True).pixels)[:MAX_LABELS])
    counts = Counter(int(value) for values in masks for value in values if value > 0 and value == int(value))
    if not (labels := sorted(label for label, count in counts.items() if 2 * count >= len(masks))):
        raise InputError(f"{found.labels.pattern}: no label above 0 is in half of these masks.")
    return {f"label_{label}": f"label: {label}" for label in labels}


def _landmark_nodes(folder: Path, found: Finding) -> tuple[Sequence[str], Nodes]:
    """Outlines whose numbers of clicks differ get `points`, and the other landmarks are parted by how they move."""
    cases = _sample(found, "landmarks")

    def labels(nodes: Nodes) -> Labels:
        graph = _graph(folder, list(_source(found)), nodes or {"all": ""})
        return Labels.of(graph, "main", found.images.cases if found.images else None)

    whole = labels({})
    written = whole.piece(next(iter(whole.pieces)), cases)
    traced = _traced_nodes(written)
    if not (read := labels(traced).read(cases)):  # no order is the usual one, so any will do
        read = labels(traced).read(cases, max((marks.names for marks in written.values()), key=len, default=()))
    if len(read) < max(FEWEST, sum(np.isfinite(marks.points).any() for marks in written.values()) / 2):
        raise InputError(
            f"{found.labels.pattern}: the cases differ in their number of landmarks, so these do not correspond. "
            "For meshes, run `modelgraph correspond` first. For a traced outline, write a node with `points`."
        )
    first = next(iter(read.values()))
    count = first.curves[0].start if traced else len(first.points)
    shapes = np.array([marks.points[:count] for marks in read.values()])
    shapes[~np.isfinite(shapes).all(-1)] = np.nan
    known = np.flatnonzero(np.isfinite(shapes[..., 0]).sum(0) >= 2)
    if not len(known) and not traced:
        raise InputError(f"{found.labels.pattern}: no landmark is labelled in two cases.")
    nodes = dict(traced)
    if len(known):
        shapes = shapes[np.isfinite(shapes[:, known]).any((1, 2))]
        shapes = completed(shapes[:, known], np.arange(len(shapes)) % FOLDS)
        for number, part in enumerate(parts_of(shapes, first.faces if len(known) == count else None), 1):
            outline = "" if part.outline == "none" else f", outline: {part.outline}"
            nodes[f"part_{number}"] = f"landmarks: {_selection(known[part.indices].tolist())}{outline}"
    return first.names[:count], nodes


def _traced_nodes(cases: Cases) -> Nodes:
    curves: dict[str, list[Array]] = {}
    for marks in cases.values():
        for name, start, stop in marks.curves:
            curves.setdefault(name, []).append(marks.points[start:stop])
    common = {name: own for name, own in curves.items() if 2 * len(own) > len(cases)}
    varying = [name for name, own in common.items() if max(Counter(map(len, own)).values()) <= 0.75 * len(own)]
    return {
        f"outline_{number}": f"landmarks: {quoted(name)}, outline: {_ends(common[name])}, points: {TRACED_POINTS}"
        for number, name in enumerate(varying, 1)
    }


def _ends(curves: Sequence[Array]) -> str:
    """Closed, if the gap between the ends is usually small beside the outline's length."""
    gaps = np.array([np.linalg.norm(own[0] - own[-1]) for own in curves])
    lengths = np.array([np.linalg.norm(np.diff(own, axis=0), axis=1).sum() for own in curves])
    return "closed" if np.mean(gaps < lengths / 4) > 0.5 else "open"


def _selection(indices: list[int]) -> str:
    runs = [[index for _, index in run] for _, run in groupby(enumerate(indices), lambda item: item[1] - item[0])]
    words = [word for run in runs for word in ([f"{run[0]}..{run[-1]}"] if len(run) > 2 else map(str, run))]
    return words[0] if len(words) == 1 else f"[{', '.join(words)}]"
