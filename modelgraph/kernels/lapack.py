"""Cholesky's method, in place and without the GIL. SciPy's wrappers hold that, and NumPy's copy to double precision."""

import ctypes
from collections.abc import Callable
from functools import cache

import numpy as np
import scipy
from numba.extending import get_cython_function_address

from modelgraph.arrays import Array

_WIDE = scipy.show_config("dicts")["Build Dependencies"]["blas"].get("cython blas ilp64", False)
_INTEGER = ctypes.c_int64 if _WIDE else ctypes.c_int32


def solved(matrix: Array, right: Array) -> Array:
    """matrix⁻¹·right, for a symmetric float32 `matrix`, which is overwritten, and columns `right`."""
    solution, size = np.array(right, np.float32, order="F"), _size(matrix, np.float32)
    if solution.ndim != 2 or len(solution) != size:
        raise ValueError(f"expected columns of {size} numbers, not {solution.shape}")
    _run("sposv", size, solution.shape[1], matrix, max(size, 1), solution, max(size, 1))
    return solution


def factorised(matrix: Array) -> Array:
    """A symmetric float64 `matrix`, in Fortran's order with its lower triangle factorised."""
    _run("dpotrf", size := _size(matrix, np.float64), matrix, max(size, 1))
    return matrix.T


def _size(matrix: Array, dtype: type) -> int:
    """LAPACK gets a bare address, so it would read anything else as if it were right."""
    if matrix.dtype != dtype or matrix.shape != (len(matrix),) * 2 or not matrix.flags.carray:
        raise ValueError(f"expected a square, writable, C-contiguous matrix of {dtype.__name__}")
    return len(matrix)


def _run(name: str, *arguments: int | Array) -> None:
    failed = _INTEGER()
    pointers = [a.ctypes.data if isinstance(a, np.ndarray) else ctypes.byref(_INTEGER(a)) for a in arguments]
    _routine(name, len(arguments) + 2)(b"L", *pointers, ctypes.byref(failed))
    if failed:
        raise np.linalg.LinAlgError("a matrix is not positive definite")


@cache
def _routine(name: str, count: int) -> Callable[..., None]:
    address = get_cython_function_address("scipy.linalg.cython_lapack", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * count)(address)
