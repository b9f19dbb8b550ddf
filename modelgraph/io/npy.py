"""Reading NumPy's .npy format without trusting its header."""

import math
from typing import IO

import numpy as np

from modelgraph.arrays import Array


def read_npy(file: IO[bytes], size: int) -> Array:
    """`size` is the file's length. Nothing is allocated unless the header agrees with it, and nothing is unpickled."""
    formats = np.lib.format
    read_header = formats.read_array_header_1_0 if formats.read_magic(file) == (1, 0) else formats.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise ValueError("an array holds Python objects")
    if math.prod(shape) * dtype.itemsize != size - file.tell() or not dtype.itemsize:
        raise ValueError("an array has another size than its header says")
    file.seek(0)
    return formats.read_array(file, allow_pickle=False)
