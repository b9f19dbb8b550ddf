"""LJSON, menpo's format, which has y first in 2D."""

import numpy as np

from modelgraph.errors import InputError
from modelgraph.io.landmarks.files import LandmarkFile
from modelgraph.io.landmarks.marks import Landmarks


def read_ljson(file: LandmarkFile) -> Landmarks | None:
    match file.json:
        case {"groups": list(groups)}:  # version 1
            rows = [landmark["point"] for group in groups for landmark in group["landmarks"]]
        case {"groups": dict(groups)}:
            if "LJSON" not in groups and len(groups) != 1:
                raise InputError(f'{file.path}: has the groups {", ".join(groups)}. Name the one to read "LJSON".')
            rows = groups.get("LJSON", next(iter(groups.values())))["landmarks"]["points"]
        case {"landmarks": {"points": listed}}:  # version 2
            rows = listed
        case _:
            return None
    points = np.array(rows, float)
    return Landmarks(points[:, ::-1] if points.shape[-1] == 2 else points)
