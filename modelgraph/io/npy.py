"""Reading NumPy's .npy format without trusting its header."""

import io
import math
from functools import lru_cache
from typing import IO

import numpy as np

from modelgraph.arrays import Array


def read_npy(file: IO[bytes], size: int) -> Array:
    """`size` is the file's length. Nothing is allocated unless the header agrees with it, and nothing is unpickled."""
    start = file.read(10)
    wide = np.lib.format.read_magic(io.BytesIO(start)) != (1, 0)
    start += file.read(2 * wide)
    shape, transposed, dtype = _header(start[8:] + file.read(min(int.from_bytes(start[8:], "little"), size)), wide)
    if dtype.hasobject:
        raise ValueError("an array holds Python objects")
    if math.prod(shape) * dtype.itemsize != size - file.tell() or not dtype.itemsize:
        raise ValueError("an array has another size than its header says")
    return np.frombuffer(bytearray(file.read()), dtype).reshape(shape, order="F" if transposed else "C")


@lru_cache(256)
def _header(text: bytes, wide: bool) -> tuple[tuple[int, ...], bool, np.dtype]:
    """Parsing is slow, and a model's hundreds of arrays have few distinct headers."""
    read = np.lib.format.read_array_header_2_0 if wide else np.lib.format.read_array_header_1_0
    return read(io.BytesIO(text))
