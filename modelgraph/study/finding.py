"""From files, folders and patterns to named cases."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from modelgraph.errors import InputError, refuse, suggest
from modelgraph.io.cases import find_cases
from modelgraph.io.folder import STATE
from modelgraph.io.image_files import IMAGE_SUFFIXES, case_name, is_image
from modelgraph.io.pictures import PICTURE_SUFFIXES
from modelgraph.io.volumes import VOLUME_SUFFIXES
from modelgraph.model import Model

Found = dict[str, dict[str, str]]
"""Each case's paths as the user gave them, by source."""

_DRAWN = ("masks", "overlays", "plots")  # the output folders that hold images


def find_images(model: Model, images: Sequence[str], by_source: Mapping[str, str], output: Path) -> Found:
    sources = model.parts.imaged
    if not sources:
        raise InputError(f'the model "{model.graph.name}" has shapes alone, so it cannot fit an image.')
    refuse(
        f'--source {name}: no source with images is named "{name}".{suggest(name, sources)}'
        for name in by_source
        if name not in sources
    )
    if images and len(sources) > 1:
        examples = " ".join(f"--source '{name}={name}/{{case}}.png'" for name in sources)
        raise InputError(f"the model has several sources, so say which images are which: {examples}")
    given = [*((sources[0], item) for item in images), *by_source.items()]
    if not given:
        raise InputError("there is nothing to fit. Give images, folders or --source NAME=PATTERN.")
    if not any("{case}" in item or os.path.exists(item) for _, item in given):
        raise InputError(*(f"{item}: there is no such file or folder." for _, item in given))

    found: Found = {}
    faults = []
    for source in dict.fromkeys(source for source, _ in given):
        items, dimension = [item for name, item in given if name == source], model.parts.sources[source].dimension
        for case, path in _told_apart([pair for item in items for pair in cases_in(item, dimension, output)]):
            if not _same_file(other := found.setdefault(case, {}).setdefault(source, str(path)), path):
                faults.append(
                    f'{other} and {path} would both be case "{case}". Rename one, or choose one by a pattern with '
                    "{case}."
                )
            if {"", ".", ".."} & set(case.replace(os.sep, "/").split("/")):
                faults.append(f'{path}: "{case}" cannot be the name of a case. Rename the file.')
    refuse(faults if found else ["only folders of results match."])
    if not images and all(os.path.isfile(item) for item in by_source.values()):
        # One file for each source is one case, whatever the files are called.
        return {next(iter(found)): {source: path for paths in found.values() for source, path in paths.items()}}
    return dict(sorted(found.items()))


def _told_apart(cases: list[tuple[str, Path]]) -> list[tuple[str, Path]]:
    """If files in different folders share a name, all are named as if the folder above them all had been given."""
    first: dict[str, Path] = {}
    if all(
        _same_file(other := first.setdefault(case, path), path) or other.parent == path.parent for case, path in cases
    ):
        return cases
    places = [Path(os.path.abspath(path)) for _, path in cases]
    top = os.path.commonpath([place.parent for place in places])
    names = ((place.parent.relative_to(top) / "_").as_posix()[:-1] + case_name(place) for place in places)
    return [(name, path) for name, (_, path) in zip(names, cases, strict=True)]


def _same_file(first: str | Path, second: Path) -> bool:
    return str(first) == str(second) or os.path.realpath(first) == os.path.realpath(second)


def cases_in(item: str, dimension: int, output: Path) -> Iterable[tuple[str, Path]]:
    path = Path(item)
    if "{case}" in item:
        if not (matches := find_cases(os.path.expanduser(item))):
            raise InputError(f"{item}: no file matches this pattern.")
        return [(case, match) for case, match in matches.items() if not os.path.isdir(match / STATE)]
    if not path.is_dir():
        return [(case_name(path), path)]
    if not (inside := list(_walk(path, "", dimension, os.path.realpath(output), ()))):
        raise InputError(f"{item}: holds no {'images' if dimension == 2 else 'volumes'}.")
    return inside


def _walk(folder: Path, prefix: str, dimension: int, output: str, above: tuple[str, ...]) -> Iterator[tuple[str, Path]]:
    """Follows links, but not round a loop. Hidden files and what any run has drawn are not inputs."""
    if (real := os.path.realpath(folder)) in above:
        return
    try:
        names = sorted(os.listdir(folder))
    except OSError as error:
        if not prefix:
            raise InputError(f"{folder}: cannot be read: {error.strerror}.") from error
        yield prefix.rstrip("/"), folder  # as a case that fails, so that its images are not missed unnoticed
        return
    skipped = _DRAWN if STATE in names or real == output else ()
    is_series = False
    for path in (folder / name for name in names if not name.startswith(".") and name not in skipped):
        if os.path.isdir(path):
            yield from _walk(path, f"{prefix}{path.name}/", dimension, output, (*above, real))
        elif path.name.lower().endswith(IMAGE_SUFFIXES if dimension == 2 else VOLUME_SUFFIXES) or (
            dimension == 2 and is_image(path)
        ):
            yield prefix + case_name(path), path
        elif dimension == 3 and not is_series and path.suffix.lower() not in PICTURE_SUFFIXES and is_image(path):
            is_series = True
            yield prefix.rstrip("/") or Path(os.path.abspath(folder)).name, folder
