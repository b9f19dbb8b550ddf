"""Finding the images and the labels in a folder that has no graph yet."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations, islice, product
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from modelgraph.data.pairing import images_in_folders, named_as_images
from modelgraph.errors import InputError
from modelgraph.io.image_files import case_name, is_image, read_image
from modelgraph.io.landmarks import LANDMARK_SUFFIXES, SUPPORTED, read_landmark_table, read_landmarks
from modelgraph.io.pictures import PICTURE_SUFFIXES

FEWEST = 3  # cases
MAX_FILES = 500_000
MAX_LABELS = 64  # values in a mask
MAX_TABLES = 30  # that are tried
MAX_PASSED = 20  # lines about files that are not used
OTHER_STRUCTURE = 10  # times the squared distance between two cases' shapes


@dataclass(frozen=True, eq=False)
class Files:
    """Files of one kind that one pattern matches."""

    kind: Literal["images", "landmarks"]
    pattern: str
    cases: dict[str, Any]
    """A path, or the landmarks from a table."""

    def paths(self, folder: Path) -> set[Path]:
        return set(self.cases.values()) if "{case}" in self.pattern else {folder / self.pattern}


@dataclass(frozen=True, eq=False)
class Finding:
    images: Files | None
    labels: Files
    cases: list[str]

    @property
    def masks(self) -> bool:
        return self.labels.kind == "images"

    def paths(self, folder: Path) -> set[Path]:
        return self.labels.paths(folder) | {self.images.cases[case] for case in self.cases if self.images}


class Survey(NamedTuple):
    findings: list[Finding]
    """Each set of labels that the folder holds, with its images. The likeliest is first."""
    passed_over: list[str]
    """A line for each kind of file that the first does not use."""


def discover(folder: Path) -> Survey:
    if not folder.is_dir():
        raise InputError(f"{folder}: is not a folder.")
    paths = list(islice(_walk(folder), MAX_FILES + 1))
    if len(paths) > MAX_FILES:
        raise InputError(f"{folder}: holds more than {MAX_FILES:,} files. Name the folder of one data set.")
    groups, faults = _by_pattern(folder, paths), dict[Path, str]()
    pictures = [files for files in groups if files.kind == "images"]
    flat = pictures and all(files.pattern.endswith((*PICTURE_SUFFIXES, ".dcm")) for files in pictures)
    dimension = 2 if flat else None
    points = [files for files in groups if files.kind == "landmarks" and _readable(files, dimension, faults)]
    points += _tables(folder, paths, points, dimension, faults)
    if not (found := _findings(folder, pictures, points, dimension)):
        what = f"found images ({pictures[0].pattern}) but no" if pictures else "found no"
        unread = _passed_over(folder, [path for path in paths if not is_image(path)], faults)
        message = f"{folder}: {what} landmarks or masks for {FEWEST} cases or more."
        raise InputError(message, *(f"Passed over {line}" for line in unread), *[SUPPORTED] * bool(unread))
    used = found[0].paths(folder)
    return Survey(found, _passed_over(folder, [path for path in paths if path not in used], faults))


def _findings(folder: Path, pictures: list[Files], points: list[Files], dimension: int | None) -> list[Finding]:
    values = cache(_value_count)
    found = []
    for labels in points + pictures:
        for images, own in _pairs(folder, pictures, labels):
            cases = sorted(c for c in images.cases.keys() & own.cases if images.cases[c] != own.cases[c])
            masks = labels.kind == "images"
            if len(cases) >= FEWEST:
                least = values(own.cases[cases[0]]) if masks else 1
                if (not masks or 1 < least <= MAX_LABELS) and values(images.cases[cases[0]]) > least:
                    found.append(Finding(images, own, cases))
    if pictures and points and not found:
        first, second = (f'{files.pattern} has "{min(files.cases)}"' for files in (pictures[0], points[0]))
        raise InputError(f"{folder}: no labels are named as the images are: {first}, but {second}.")
    found = found or [Finding(None, one, sorted(one.cases)) for one in points if not _pools(one, points, dimension)]

    def likelihood(one: Finding) -> tuple[Any, ...]:
        if not one.images:
            return len(one.cases), -len(one.labels.pattern)
        near = len(os.path.commonpath([one.images.pattern, one.labels.pattern]))
        shades = values(one.images.cases[one.cases[0]]) > MAX_LABELS
        return (
            shades,
            len(one.cases),
            not one.masks,
            "/" not in one.cases[0],
            near,
            -len(one.images.pattern + one.labels.pattern),
        )

    distinct, claimed = [], set[Any]()
    for one in sorted(found, key=likelihood, reverse=True):
        if claimed.isdisjoint(files := one.labels.paths(folder)):
            distinct.append(one)
            claimed.update(files)
    return distinct


def _pairs(folder: Path, pictures: list[Files], labels: Files) -> Iterator[tuple[Files, Files]]:
    """A table's cases find their images as they do for every other command, in folders too."""
    if "{case}" in labels.pattern:
        yield from ((images, labels) for images in pictures)
        return
    candidates = {images.pattern: images.cases for images in pictures}
    for pattern in list(candidates):
        if (parent := re.sub(r"[^/{]+/\{case\}(?=[^/]*$)", "{case}", pattern)) != pattern:
            candidates.setdefault(parent, {})
    for pattern, cases in candidates.items():
        cases = cases | images_in_folders(labels.cases, str(folder / pattern), cases)
        yield Files("images", pattern, cases), replace(labels, cases=named_as_images(labels.cases, cases))


def _pools(files: Files, others: list[Files], dimension: int | None) -> bool:
    """Whether a pattern takes in several files of each person, such as s01_femur and s01_tibia.

    A word before the name may as well tell groups of people apart, as in male_01, so there the shapes decide.
    """
    own = set(files.cases.values())
    parts = [one for one in others if "{case}" in one.pattern and set(one.cases.values()) < own]
    for pair in combinations(parts, 2):
        shared = sorted(pair[0].cases.keys() & pair[1].cases.keys())
        paths = [one.cases[case] for case in shared[:2] for one in pair]
        if len(shared) >= FEWEST and paths[0] != paths[1]:
            endings = {one.pattern.rpartition("{case}")[2] for one in pair}
            if len(endings) > 1 or _differ(paths, dimension):
                return True
    return False


def _differ(paths: list[Path], dimension: int | None) -> bool:
    """Whether the first and third files are of another structure than the second and fourth."""
    from scipy.spatial import procrustes

    with suppress(InputError, ValueError):
        a, b, c, d = (read_landmarks(path, dimension).points for path in paths)
        within = max(procrustes(a, c)[2], procrustes(b, d)[2])
        return a.shape != b.shape or procrustes(a, b)[2] > OTHER_STRUCTURE * within
    return False


def _passed_over(folder: Path, paths: list[Path], faults: dict[Path, str]) -> list[str]:
    """Files of one folder and extension share a line. Those that could not be read come first, with the cause."""
    kinds: dict[tuple[Path, str], list[Path]] = defaultdict(list)
    for path in paths:
        kinds[path.parent, path.suffix.lower()].append(path)
    lines = []
    for own in sorted(kinds.values(), key=faults.keys().isdisjoint):
        own.sort(key=lambda path: path not in faults)
        names = ", ".join(path.relative_to(folder).as_posix() for path in own[:3])
        cause = faults.get(own[0], "").removeprefix(str(own[0])).strip(": ")
        cause = f"line {cause}" if cause[:1].isdigit() else cause
        lines.append(names + f" and {len(own) - 3} more" * (len(own) > 3) + f" ({cause})" * bool(cause))
    return lines[:MAX_PASSED] + [f"{len(lines) - MAX_PASSED} more kinds of file"] * (len(lines) > MAX_PASSED)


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
    """Where the case's name may stand: the file's name, less a word before or words after it, or a folder's."""
    before = re.match(r"[^\W\d_]+[-_. ]?", stem.name)
    after = re.findall(r"(?=((?:[-_. ][^\W\d_]+){1,3}$))", stem.name)
    for start, end in product({"", before[0] if before else ""}, ["", *after]):
        if case := stem.name[len(start) : len(stem.name) - len(end)]:
            yield stem.with_name(f"{start}{{case}}{end}").as_posix(), case
    for place, case in enumerate(stem.parts[:-1]):
        inner = [re.sub(rf"(?<![^\W_]){re.escape(case)}(?![^\W_])", "{case}", part) for part in stem.parts[place:]]
        yield "/".join([*stem.parts[:place], *inner]), case


def _readable(files: Files, dimension: int | None, faults: dict[Path, str]) -> bool:
    for path in islice(files.cases.values(), MAX_TABLES):
        try:
            if path not in faults and len(read_landmarks(path, dimension).points) > 1:
                return True
        except InputError as error:
            faults[path] = error.faults[0]
    return False


def _tables(
    folder: Path, paths: list[Path], taken: list[Files], dimension: int | None, faults: dict[Path, str]
) -> Iterator[Files]:
    own = {path for files in taken for path in files.cases.values()}
    loose = (path for path in paths if path not in own and path.name.lower().endswith(LANDMARK_SUFFIXES))
    for path in sorted(loose, key=lambda path: len(path.parts))[:MAX_TABLES]:
        try:
            cases = read_landmark_table(path, None, dimension)
            if sum(len(marks.points) > 1 for marks in cases.values()) >= FEWEST:
                yield Files("landmarks", path.relative_to(folder).as_posix(), cases)
        except InputError as error:
            faults.setdefault(path, error.faults[0])


def _value_count(path: Path) -> int:
    """0 if the file cannot be read."""
    with suppress(InputError):
        return len(np.unique(read_image(path, labels=True).pixels))
    return 0
