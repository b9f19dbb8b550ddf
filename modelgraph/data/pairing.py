"""Finding the image of each case in a file that holds them all, which may name it a little differently."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any

from modelgraph.io.cases import find_cases, loosely
from modelgraph.io.landmarks.marks import Cases, image_path, telling_depth


def images_in_folders(table: Cases, pattern: str, images: Mapping[str, Any]) -> dict[str, Any]:
    """Those below the pattern's folder that the file names with their folders, as `fit` and COCO do."""
    folders = {image_path(marks.image or case)[:-1] for case, marks in table.items() if case not in images}
    return in_folders(pattern, {"/".join(parts[start:]) for parts in folders for start in range(len(parts))})


def in_folders(pattern: str, folders: Iterable[str]) -> dict[str, Any]:
    """The files of cases that are named folder/name."""
    found = ((folder, find_cases(pattern.replace("{case}", f"{folder}/{{case}}"))) for folder in folders)
    return {f"{folder}/{case}": path for folder, inside in found for case, path in inside.items()}


def named_as_images(table: Cases, images: Mapping[str, Any]) -> Cases:
    """A case takes the name of the one image that fits: by the end of its path, else loosely.

    It needs as many of its folders to agree as tell the file's cases apart.
    """
    if not images or table.keys() <= images.keys():
        return table
    paths = {case: image_path(marks.image or case) for case, marks in table.items()}
    depth = telling_depth(paths.values())
    endings: dict[object, list[str]] = defaultdict(list)
    for case, image in images.items():
        path = image_path(str(image) if isinstance(image, str | PathLike) else case)
        for key in (loosely(case), *(path[start:] for start in range(len(path)))):
            endings[key].append(case)

    def image_of(case: str) -> str:
        path = paths[case]
        keys: list[Any] = [path[-size:] for size in range(len(path), min(depth, len(path)) - 1, -1)]
        fitting = (endings[key] for key in [*keys, *[loosely(case)] * (depth == 1)] if key in endings)
        return case if case in images or len(own := next(fitting, [])) != 1 else own[0]

    names = {case: image_of(case) for case in table}
    counts = Counter(names.values())
    return {name if counts[name] == 1 else case: table[case] for case, name in names.items()}
