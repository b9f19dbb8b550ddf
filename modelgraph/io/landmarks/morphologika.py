"""Morphologika: sections under headings in square brackets. A line that starts with an apostrophe is a comment."""

import re

from modelgraph.errors import InputError
from modelgraph.io.landmarks.files import LandmarkFile
from modelgraph.io.landmarks.marks import Cases, Landmarks, by_image
from modelgraph.io.landmarks.pts import coordinates


def read_morphologika(file: LandmarkFile) -> Cases | None:
    """Specimens with no names are counted from 1."""
    if "[individuals]" not in file.text[:20_000].lower():
        return None
    sections: dict[str, list[tuple[int, str]]] = {}
    rows: list[tuple[int, str]] = []
    for line, row in enumerate(map(str.strip, file.text.splitlines()), 1):
        if title := re.fullmatch(r"\[(\w+)\]", row):
            rows = sections.setdefault(title[1].lower(), [])
        elif row and row[0] != "'":
            rows.append((line, row))
    count, size = (int(sections[key][0][1]) for key in ("individuals", "landmarks"))
    points = coordinates(file.path, sections["rawpoints"])
    if len(points) != count * size or not size:
        raise InputError(f"{file.path}: has {len(points)} points, but says {count} individuals of {size} landmarks.")
    names = [name for _, name in sections.get("names", ())] or [str(place + 1) for place in range(count)]
    if len(names) != count:
        raise InputError(f"{file.path}: has {len(names)} names, but says {count} individuals.")
    return by_image(zip(names, map(Landmarks, points.reshape(count, size, -1)), strict=True))
