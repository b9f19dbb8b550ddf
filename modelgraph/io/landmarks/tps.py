"""TPS, from tpsDig and other morphometric tools: specimens of landmarks and curves, with y up."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from modelgraph.errors import InputError
from modelgraph.io.landmarks.marks import Landmarks
from modelgraph.io.landmarks.pts import coordinates
from modelgraph.io.landmarks.tables import case_of_image
from modelgraph.io.table import number


@dataclass
class _Specimen:
    line: int
    count: int = 0
    fields: dict[str, str] = field(default_factory=dict)
    rows: list[tuple[int, str]] = field(default_factory=list)


def read_tps(path: Path, text: str) -> dict[str, Landmarks]:
    """Curves' points follow the landmarks. A case is named by IMAGE, ID, its LM line, or else its place from 1."""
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
            specimens[-1].count += int(stated[1])
            specimens[-1].fields.setdefault("LM", (stated[2] or "").strip())
        elif is_field:
            specimens[-1].fields[key] = case_of_image(value) if key == "IMAGE" else value
        else:
            specimens[-1].rows.append((line, row))
    if not specimens:
        raise InputError(f"{path}: has no specimen: no line starts with LM=.")
    for key in ("IMAGE", "ID", "LM"):
        names = [specimen.fields.get(key, "") for specimen in specimens]
        if len(set(names) - {""}) == len(names):
            break
        if key == "IMAGE" and any(names):  # falling back to an ID or a place could pair labels with the wrong image
            names = [
                f"{name}#{place}" if names.count(name) > 1 or not name else name for place, name in enumerate(names, 1)
            ]
            break
    else:
        names = [str(place + 1) for place in range(len(specimens))]
    return {name: _landmarks(path, specimen) for name, specimen in zip(names, specimens, strict=True)}


def _landmarks(path: Path, specimen: _Specimen) -> Landmarks:
    where = f"{path}:{specimen.line}"
    points = coordinates(path, specimen.rows)
    if len(points) != specimen.count:
        raise InputError(f"{where}: this specimen has {len(points)} points, but says that it has {specimen.count}.")
    scale = number(specimen.fields["SCALE"]) if "SCALE" in specimen.fields else None
    if "SCALE" in specimen.fields and not (scale and 0 < scale < np.inf):
        raise InputError(f"{where}: this specimen's SCALE must be a number above 0.")
    points[(points == -1).all(-1)] = np.nan
    return Landmarks(points, axes="y_up" if points.shape[-1] == 2 else "image", scale=scale)
