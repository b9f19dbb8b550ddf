"""Landmarks in NumPy's .npy and .npz files."""

import zipfile

import numpy as np

from modelgraph.errors import InputError
from modelgraph.io.landmarks.files import LandmarkFile
from modelgraph.io.landmarks.marks import Cases, Landmarks
from modelgraph.io.npy import read_npy
from modelgraph.io.text import MAX_TEXT_BYTES


def read_arrays(file: LandmarkFile) -> Landmarks | Cases:
    """One array of points, or of cases named from 0, or a .npz with an array for each case."""
    path, arrays = file.path, {}
    if path.suffix.lower() == ".npy":
        with path.open("rb") as opened:
            arrays[""] = read_npy(opened, path.stat().st_size)
    else:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_TEXT_BYTES:
                raise InputError(f"{path}: is too large: unpacked, it may have at most {MAX_TEXT_BYTES:,} bytes.")
            for member in archive.infolist():
                with archive.open(member) as packed:
                    arrays[member.filename.removesuffix(".npy")] = read_npy(packed, member.file_size)
    if len(arrays) == 1:
        (array,) = arrays.values()
        if array.ndim != 3:
            return Landmarks(array.astype(float))
        arrays = {str(place): one for place, one in enumerate(array)}
    return {case: Landmarks(np.asarray(array, float)) for case, array in arrays.items()}
