"""Cholesky's method, in place and without the GIL. SciPy's wrappers hold that, and NumPy's copy to double precision."""

import ctypes
from collections.abc import Callable
from functools import cache

import numpy as np
from numba.extending import get_cython_function_address

from modelgraph.arrays import Array


def solved(matrix: Array, right: Array) -> Array:
    """matrix⁻¹·right in float32. Overwrites `matrix`, which is contiguous and symmetric."""
    solution, size = np.array(right, np.float32, order="F"), len(matrix)
    _run("sposv", size, solution.shape[1], matrix, size, solution, max(size, 1))
    return solution


def factorised(matrix: Array) -> Array:
    """`matrix`, which is contiguous float64 and symmetric, in Fortran's order with its lower triangle factorised."""
    _run("dpotrf", len(matrix), matrix, max(len(matrix), 1))
    return matrix.T


def _run(name: str, *arguments: int | Array) -> None:
    failed = ctypes.c_int()
    pointers = [a.ctypes.data if isinstance(a, np.ndarray) else ctypes.byref(ctypes.c_int(a)) for a in arguments]
    _routine(name, len(arguments) + 2)(b"L", *pointers, ctypes.byref(failed))
    if failed:
        raise np.linalg.LinAlgError("a matrix is not positive definite")


@cache
def _routine(name: str, count: int) -> Callable[..., None]:
    address = get_cython_function_address("scipy.linalg.cython_lapack", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * count)(address)
