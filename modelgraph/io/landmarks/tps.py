"""TPS, from tpsDig and other morphometric tools: specimens of landmarks and curves, with y up."""

import re
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np

from modelgraph.errors import InputError
from modelgraph.io.landmarks.files import LandmarkFile
from modelgraph.io.landmarks.marks import Cases, Curve, Landmarks, by_image
from modelgraph.io.landmarks.pts import coordinates
from modelgraph.io.table import number


@dataclass
class _Specimen:
    line: int
    counts: list[int] = field(default_factory=list)
    """Of its landmarks, and then of each curve's points."""
    fields: dict[str, str] = field(default_factory=dict)
    rows: list[tuple[int, str]] = field(default_factory=list)


def read_tps(file: LandmarkFile) -> Cases | None:
    """Curves' points follow the landmarks. A case is named by IMAGE, ID, its LM line, or else its place from 1."""
    path, text = file.path, file.text
    if not re.match(r"(?i)\s*LM3?\s*=", text) and path.suffix.lower() != ".tps":
        return None
    specimens: list[_Specimen] = []
    for line, row in enumerate(text.splitlines(), 1):
        key, is_field, value = (part.strip() for part in row.partition("="))
        if (key := key.upper()) in ("LM", "LM3"):
            specimens.append(_Specimen(line))
        if not specimens or not key or key[0] == "#":
            continue
        if key in ("LM", "LM3", "POINTS"):
            if not (stated := re.fullmatch(r"(\d+)(\s.*)?", value)):
                raise InputError(f'{path}:{line}: {key} must be a count, not "{value[:40]}".')
            specimens[-1].counts.append(int(stated[1]))
            specimens[-1].fields.setdefault("LM", (stated[2] or "").strip())
        elif is_field:
            specimens[-1].fields[key] = value
        else:
            specimens[-1].rows.append((line, row))
    if not specimens:
        raise InputError(f"{path}: has no specimen: no line starts with LM=.")
    found = [_landmarks(path, specimen) for specimen in specimens]
    images, *others = ([specimen.fields.get(key, "") for specimen in specimens] for key in ("IMAGE", "ID", "LM"))
    if any(images):  # falling back to an ID or a place could pair labels with the wrong image
        return by_image(zip(images, found, strict=True))
    places = [str(place + 1) for place in range(len(found))]
    return dict(zip(next((own for own in others if len(set(own) - {""}) == len(own)), places), found, strict=True))


def _landmarks(path: Path, specimen: _Specimen) -> Landmarks:
    where, ends = f"{path}:{specimen.line}", list(accumulate(specimen.counts))
    points = coordinates(path, specimen.rows)
    if len(points) != ends[-1]:
        raise InputError(f"{where}: this specimen has {len(points)} points, but says that it has {ends[-1]}.")
    scale = number(specimen.fields.get("SCALE", ""))
    if scale is None or scale <= 0 or np.isinf(scale):
        raise InputError(f"{where}: this specimen's SCALE must be a number above 0, or empty.")
    if len(points):
        points[(points == -1).all(-1)] = np.nan
    return Landmarks(
        points,
        axes="y_up" if points.shape[-1] == 2 else "image",
        scale=None if np.isnan(scale) else scale,
        curves=tuple(Curve(f"curve {place}", *run) for place, run in enumerate(pairwise(ends), 1)),
    )
