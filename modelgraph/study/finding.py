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
"""Each case's absolute paths, by source."""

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
    for source, item in given:
        for case, path in cases_in(item, model.parts.sources[source].dimension, output):
            other = found.setdefault(case, {}).setdefault(source, absolute := os.path.abspath(path))
            if other != absolute and os.path.realpath(other) != os.path.realpath(path):
                faults.append(
                    f'{other} and {absolute} would both be case "{case}". Rename one, choose one by a pattern with '
                    "{case}, or give a folder above both, so that their folders are part of their names."
                )
            if {"", ".", ".."} & set(case.replace(os.sep, "/").split("/")):
                faults.append(f'{path}: "{case}" cannot be the name of a case. Rename the file.')
    refuse(faults if found else ["only folders of results match."])
    if not images and all(os.path.isfile(item) for item in by_source.values()):
        # One file for each source is one case, whatever the files are called.
        return {next(iter(found)): {source: path for paths in found.values() for source, path in paths.items()}}
    return dict(sorted(found.items()))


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
