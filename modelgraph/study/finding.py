"""From files, folders and patterns to named cases."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from modelgraph.errors import InputError, refuse, suggest
from modelgraph.io.cases import find_cases
from modelgraph.io.folder import STATE
from modelgraph.io.image_files import IMAGE_SUFFIXES, is_image
from modelgraph.io.pictures import PICTURE_SUFFIXES
from modelgraph.io.point_sets import CLOUD_SUFFIXES
from modelgraph.io.views import OUTLINE_SUFFIXES
from modelgraph.io.volumes import VOLUME_SUFFIXES
from modelgraph.model import Model
from modelgraph.model.cases import default_sources, input_name

Found = dict[str, dict[str, str]]
"""Each case's paths as the user gave them, by source."""

_WRITTEN = ("masks", "overlays", "plots", "meshes", "pts", "landmarks.csv", "cases.csv", "sums.csv", "pins.csv")
"""What a run writes that could be taken for an input."""
_SUFFIXES = {
    "images": IMAGE_SUFFIXES,
    "volumes": VOLUME_SUFFIXES,
    "meshes or point clouds": CLOUD_SUFFIXES,
    "outlines or masks": OUTLINE_SUFFIXES + IMAGE_SUFFIXES,
}


def find_images(model: Model, images: Sequence[str], by_source: Mapping[str, str], output: Path) -> Found:
    """Or surfaces, or outlines, as each source takes."""
    if not (sources := default_sources(model.inputs)):
        raise InputError(
            f'the model "{model.graph.name}" has shapes alone, with no surface. It can fit only --pin FILE.'
        )
    refuse(
        f'--source {name}: no source that can be fitted is named "{name}".{suggest(name, model.inputs)}'
        for name in by_source
        if name not in model.inputs
    )
    if images and len(sources) > 1:
        kind, suffix = ("images", "png") if model.parts.imaged else ("surfaces", "ply")
        examples = " ".join(f"--source '{name}={name}/{{case}}.{suffix}'" for name in sources)
        raise InputError(f"the model has several sources, so say which {kind} are which: {examples}")
    given = [*((sources[0], item) for item in images), *by_source.items()]
    if not given:
        raise InputError("there is nothing to fit. Give files, folders, --source NAME=PATTERN or --pin FILE.")
    if not any("{case}" in item or os.path.exists(item) for _, item in given):
        raise InputError(*(f"{item}: there is no such file or folder." for _, item in given))

    found: Found = {}
    faults = []
    for source in dict.fromkeys(source for source, _ in given):
        items, wanted = [item for name, item in given if name == source], _wanted(model, source)
        for case, path in _told_apart([pair for item in items for pair in cases_in(item, wanted, output)]):
            if not _same_file(other := found.setdefault(case, {}).setdefault(source, str(path)), path):
                faults.append(
                    f'{other} and {path} would both be case "{case}". Rename one, or choose one by a pattern with '
                    "{case}."
                )
            if not is_case_name(case):
                faults.append(f'{path}: "{case}" cannot be the name of a case. Rename the file.')
    refuse(faults if found else ["only folders of results match."])
    if not images and all(os.path.isfile(item) for item in by_source.values()):
        # One file for each source is one case, whatever the files are called.
        return {next(iter(found)): {source: path for paths in found.values() for source, path in paths.items()}}
    return dict(sorted(found.items()))


def is_case_name(case: str) -> bool:
    """Whether its files would lie inside the output folder."""
    return not {"", ".", ".."} & set(case.replace(os.sep, "/").split("/"))


def _wanted(model: Model, source: str) -> str:
    """A key of `_SUFFIXES`."""
    if model.inputs[source] == "image":
        return "images" if model.parts.sources[source].dimension == 2 else "volumes"
    return "meshes or point clouds" if model.inputs[source] == "surface" else "outlines or masks"


def _told_apart(cases: list[tuple[str, Path]]) -> list[tuple[str, Path]]:
    """If files in different folders share a name, all are named as if the folder above them all had been given."""
    first: dict[str, Path] = {}
    if all(
        _same_file(other := first.setdefault(case, path), path) or other.parent == path.parent for case, path in cases
    ):
        return cases
    places = [Path(os.path.abspath(path)) for _, path in cases]
    top = os.path.commonpath([place.parent for place in places])
    names = ((place.parent.relative_to(top) / "_").as_posix()[:-1] + input_name(place) for place in places)
    return [(name, path) for name, (_, path) in zip(names, cases, strict=True)]


def _same_file(first: str | Path, second: Path) -> bool:
    return str(first) == str(second) or os.path.realpath(first) == os.path.realpath(second)


def cases_in(item: str, wanted: str, output: Path) -> Iterable[tuple[str, Path]]:
    path = Path(item)
    if "{case}" in item:
        if not (matches := find_cases(os.path.expanduser(item))):
            raise InputError(f"{item}: no file matches this pattern.")
        return [(case, match) for case, match in matches.items() if not os.path.isdir(match / STATE)]
    if not path.is_dir():
        return [(input_name(path), path)]
    if not (inside := list(_walk(path, "", wanted, os.path.realpath(output), ()))):
        raise InputError(f"{item}: holds no {wanted}.")
    return inside


def _walk(folder: Path, prefix: str, wanted: str, output: str, above: tuple[str, ...]) -> Iterator[tuple[str, Path]]:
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
    skipped = _WRITTEN if STATE in names or real == output else ()
    is_series = False
    for path in (folder / name for name in names if not name.startswith(".") and name not in skipped):
        if os.path.isdir(path):
            yield from _walk(path, f"{prefix}{path.name}/", wanted, output, (*above, real))
        elif path.name.lower().endswith(_SUFFIXES[wanted]) or (wanted == "images" and is_image(path)):
            yield prefix + input_name(path), path
        elif wanted == "volumes" and not is_series and path.suffix.lower() not in PICTURE_SUFFIXES and is_image(path):
            is_series = True
            yield prefix.rstrip("/") or Path(os.path.abspath(folder)).name, folder
