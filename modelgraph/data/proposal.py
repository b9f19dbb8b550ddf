"""A first graph for a folder of labelled data."""

import json
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from modelgraph.appearance.protocol import FOLDS
from modelgraph.arrays import spaced_indices
from modelgraph.data.discovery import FEWEST, MAX_LABELS, Finding, discover
from modelgraph.errors import InputError
from modelgraph.io.image_files import read_image
from modelgraph.io.landmarks import Landmarks, read_landmarks
from modelgraph.shape.completion import completed
from modelgraph.shape.partition import parts_of

SAMPLED_CASES = {"landmarks": 200, "masks": 20}  # cases
MAX_NAMES = 200


class Proposal(NamedTuple):
    text: str
    summary: str


def propose(folder: Path, graph_folder: Path) -> Proposal:
    """The YAML of a graph for the data in `folder`, to be saved in `graph_folder`."""
    found, *others = discover(folder)
    names, nodes = ((), _mask_nodes(found)) if found.masks else _landmark_nodes(found)
    lines = [
        f"# Proposed from {len(found.cases)} labelled cases. Rename the parts, then run `modelgraph check`.",
        "version: 1",
        f"root: {_quoted(Path(os.path.relpath(folder.resolve(), graph_folder.resolve())).as_posix())}",
        "# subjects: '^[^_]+'  # if a person has several cases: the part of a case's name that they share",
        "",
        "sources:",
        *_source(found, names),
        *(f"  # Also in the folder, and not used: {_quoted(other.labels.pattern)}" for other in others[:5]),
        "",
        "nodes:",
        "  # One node for each label."
        if found.masks
        else "  # Outlines, then landmarks that move together. Indices count from 0.",
        *(f"  {name}: {{kind: generic, {settings}}}" for name, settings in nodes.items()),
    ]
    if len(nodes) > 1:
        lines += [
            "  # How the parts sit together. For a long articulated chain, try scheme: pairs.",
            f"  layout: {{kind: connecting, connects: [{', '.join(nodes)}]}}",
            "  # What is fitted together.",
            f"  whole: {{kind: supervising, children: [{', '.join(nodes)}, layout]}}",
        ]
    files = " and ".join(files.pattern for files in (found.images, found.labels) if files)
    summary = f"{len(found.cases)} cases in {files}, as {len(nodes)} part{'s' * (len(nodes) > 1)}"
    return Proposal("\n".join(lines) + "\n", summary)


def _quoted(text: str) -> str:
    plain = re.fullmatch(r"[A-Za-z_]\w*", text) and text.lower() not in ("true", "false", "null")
    return text if plain else json.dumps(text, ensure_ascii=not text.isprintable())


def _source(found: Finding, names: Sequence[str]) -> Iterator[str]:
    yield "  main:"
    if found.images:
        yield f"    images: {_quoted(found.images.pattern)}"
    yield f"    {'masks' if found.masks else 'landmarks'}: {_quoted(found.labels.pattern)}"
    if 0 < len(names) <= MAX_NAMES:
        yield f"    names: [{', '.join(map(_quoted, names))}]"
    if found.images and not read_image(found.images.cases[found.cases[0]]).spacing_from:
        yield "    # spacing: 0.2  # mm per pixel. The images do not say, so lengths are in px until you do."


def _sample(found: Finding, read: Callable[[Any], Any]) -> Iterator[Any]:
    """Some of the cases' labels, evenly spread. Unreadable ones are left for `check` to report."""
    count = SAMPLED_CASES["masks" if found.masks else "landmarks"]
    for place in spaced_indices(len(found.cases), count):
        try:
            yield read(found.labels.cases[found.cases[place]])
        except InputError:
            continue


def _mask_nodes(found: Finding) -> dict[str, str]:
    masks = list(_sample(found, lambda path: np.unique(read_image(path, labels=True).pixels)[:MAX_LABELS]))
    counts = Counter(int(value) for values in masks for value in values if value > 0 and value == int(value))
    if not (labels := sorted(label for label, count in counts.items() if 2 * count >= len(masks))):
        raise InputError(f"{found.labels.pattern}: no label above 0 is in half of these masks.")
    return {f"label_{label}": f"label: {label}" for label in labels}


def _landmark_nodes(found: Finding) -> tuple[Sequence[str], dict[str, str]]:
    read = list(_sample(found, lambda item: item if isinstance(item, Landmarks) else read_landmarks(item)))
    usual = [shape for shape, _ in Counter(marks.points.shape for marks in read).most_common(1)]
    alike = [marks for marks in read if marks.points.shape in usual and np.isfinite(marks.points).all(1).any()]
    if len(alike) < max(FEWEST, len(read) / 2):
        raise InputError(
            f"{found.labels.pattern}: the cases differ in their number of landmarks, so these do not correspond. "
            "For meshes, run `modelgraph correspond` first."
        )
    first, shapes = alike[0], np.array([_in_order(marks, alike[0].names) for marks in alike])
    shapes[~np.isfinite(shapes).all(-1)] = np.nan
    known = np.flatnonzero(np.isfinite(shapes[..., 0]).sum(0) >= 2)
    if not len(known):
        raise InputError(f"{found.labels.pattern}: no landmark is labelled in two cases.")
    shapes = completed(shapes[:, known], np.arange(len(shapes)) % FOLDS)
    nodes = {}
    for number, part in enumerate(parts_of(shapes, first.faces if len(known) == len(first.points) else None), 1):
        outline = "" if part.outline == "none" else f", outline: {part.outline}"
        nodes[f"part_{number}"] = f"landmarks: {_selection(known[part.indices].tolist())}{outline}"
    return first.names, nodes


def _in_order(marks: Landmarks, names: Sequence[str]) -> Any:
    """Files that name their points may list them in any order."""
    return (
        marks.points[[marks.names.index(name) for name in names]]
        if names and set(names) == set(marks.names)
        else marks.points
    )


def _selection(indices: list[int]) -> str:
    runs = [[index for _, index in run] for _, run in groupby(enumerate(indices), lambda item: item[1] - item[0])]
    words = [word for run in runs for word in ([f"{run[0]}..{run[-1]}"] if len(run) > 2 else map(str, run))]
    return words[0] if len(words) == 1 else f"[{', '.join(words)}]"
