"""Finding the images and the labels in a folder that has no graph yet."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import islice, product
from pathlib import Path
from typing import Any, Literal

import numpy as np

from modelgraph.errors import InputError
from modelgraph.io.image_files import case_name, is_image, read_image
from modelgraph.io.landmarks import LANDMARK_SUFFIXES, read_landmark_table, read_landmarks

FEWEST = 3  # cases
MAX_FILES = 500_000
MAX_LABELS = 64  # values in a mask
MAX_TABLES = 30  # that are tried


@dataclass(frozen=True, eq=False)
class Files:
    """Files of one kind that one pattern matches."""

    kind: Literal["images", "landmarks"]
    pattern: str
    cases: dict[str, Any]
    """A path, or the landmarks from a table."""


@dataclass(frozen=True, eq=False)
class Finding:
    images: Files | None
    labels: Files
    cases: list[str]

    @property
    def masks(self) -> bool:
        return self.labels.kind == "images"


def discover(folder: Path) -> list[Finding]:
    """Each set of labels that the folder holds, with its images. The likeliest is first."""
    if not folder.is_dir():
        raise InputError(f"{folder}: is not a folder.")
    paths = list(islice(_walk(folder), MAX_FILES + 1))
    if len(paths) > MAX_FILES:
        raise InputError(f"{folder}: holds more than {MAX_FILES:,} files. Name the folder of one data set.")
    groups, faults = _by_pattern(folder, paths), list[str]()
    pictures = [files for files in groups if files.kind == "images"]
    points = [files for files in groups if files.kind == "landmarks" and _readable(files, faults)]
    points += _tables(folder, paths, points, faults)
    values = cache(_value_count)
    found = [
        Finding(images, labels, cases)
        for images, labels in product(pictures, points + pictures)
        if len(cases := sorted(c for c in images.cases.keys() & labels.cases if images.cases[c] != labels.cases[c]))
        >= FEWEST
        and (labels in points or 1 < values(labels.cases[cases[0]]) <= MAX_LABELS)
        and values(images.cases[cases[0]]) > (1 if labels in points else values(labels.cases[cases[0]]))
    ]
    if pictures and points and not found:
        first, second = (f'{files.pattern} has "{min(files.cases)}"' for files in (pictures[0], points[0]))
        raise InputError(f"{folder}: no labels are named as the images are: {first}, but {second}.")
    found = found or [Finding(None, labels, sorted(labels.cases)) for labels in points]
    if not found:
        what = f"found images ({pictures[0].pattern}) but no" if pictures else "found no"
        raise InputError(f"{folder}: {what} landmarks or masks for {FEWEST} cases or more.", *faults[:3])

    def likelihood(one: Finding) -> tuple[Any, ...]:
        if not one.images:
            return len(one.cases), -len(one.labels.pattern)
        near = len(os.path.commonpath([one.images.pattern, one.labels.pattern]))
        shades = values(one.images.cases[one.cases[0]]) > MAX_LABELS
        return shades, len(one.cases), not one.masks, near, -len(one.images.pattern + one.labels.pattern)

    distinct, claimed = [], set[Any]()
    for one in sorted(found, key=likelihood, reverse=True):
        if claimed.isdisjoint(one.labels.cases.values()):
            distinct.append(one)
            claimed.update(one.labels.cases.values())
    return distinct


def _walk(folder: Path) -> Iterator[Path]:
    """Follows links, but enters no folder twice."""
    entered = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        entered.add(os.path.realpath(parent))
        folders[:] = sorted(n for n in folders if n[0] != "." and os.path.realpath(Path(parent, n)) not in entered)
        yield from (Path(parent, name) for name in sorted(names) if name[0] != ".")


def _by_pattern(folder: Path, paths: list[Path]) -> list[Files]:
    """The largest first. Images of several formats share a pattern, which then ends in `.*`."""
    groups: dict[tuple[Any, str, str], dict[str, Path]] = defaultdict(dict)
    for path in paths:
        suffix = next((suffix for suffix in LANDMARK_SUFFIXES if path.name.lower().endswith(suffix)), "")
        if suffix or is_image(path):
            stem = path.name[: -len(suffix)] if suffix else case_name(path)
            for template, case in _templates(path.relative_to(folder).with_name(stem)):
                groups["landmarks" if suffix else "images", template, suffix][case] = path
    found = []
    for (kind, template, suffix), cases in groups.items():
        if len(cases) >= FEWEST:
            endings = {suffix or path.name.removeprefix(case_name(path)).lower() for path in cases.values()}
            found.append(Files(kind, template + (endings.pop() if len(endings) == 1 else ".*"), cases))
    return sorted(found, key=lambda files: (-len(files.cases), len(files.pattern), files.pattern))[:200]


def _templates(stem: Path) -> Iterator[tuple[str, str]]:
    """Where the case's name may stand: the file's name, less a word at either end, or a folder's."""
    before, after = re.match(r"[^\W\d_]+[-_. ]?", stem.name), re.search(r"[-_. ][^\W\d_]+$", stem.name)
    for start, end in product({"", before[0] if before else ""}, {"", after[0] if after else ""}):
        if case := stem.name[len(start) : len(stem.name) - len(end)]:
            yield stem.with_name(f"{start}{{case}}{end}").as_posix(), case
    for place, case in enumerate(stem.parts[:-1]):
        inner = [re.sub(rf"(?<![^\W_]){re.escape(case)}(?![^\W_])", "{case}", part) for part in stem.parts[place:]]
        yield "/".join([*stem.parts[:place], *inner]), case


def _readable(files: Files, faults: list[str]) -> bool:
    for path in islice(files.cases.values(), FEWEST):
        try:
            read_landmarks(path)
            return True
        except InputError as error:
            faults.append(str(error))
    return False


def _tables(folder: Path, paths: list[Path], taken: list[Files], faults: list[str]) -> Iterator[Files]:
    own = {path for files in taken for path in files.cases.values()}
    loose = (path for path in paths if path not in own and path.name.lower().endswith(LANDMARK_SUFFIXES))
    for path in sorted(loose, key=lambda path: len(path.parts))[:MAX_TABLES]:
        try:
            if len(cases := read_landmark_table(path)) >= FEWEST:
                yield Files("landmarks", path.relative_to(folder).as_posix(), cases)
        except InputError as error:
            faults.append(str(error))


def _value_count(path: Path) -> int:
    """0 if the file cannot be read."""
    with suppress(InputError):
        return len(np.unique(read_image(path, labels=True).pixels))
    return 0
