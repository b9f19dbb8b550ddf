import numpy as np
import pytest

from modelgraph.arrays import frozen
from modelgraph.kernels import lapack


def test_lapack_agrees_with_numpy_and_refuses_what_is_not_positive():
    rows = np.random.default_rng(3).normal(size=(20, 7))
    matrix, right = rows.T @ rows, rows[:7, :2]
    np.testing.assert_allclose(lapack.solved(matrix.astype(np.float32), right), np.linalg.solve(matrix, right), 1e-3)
    np.testing.assert_allclose(np.tril(lapack.factorised(matrix.copy())), np.linalg.cholesky(matrix))
    with pytest.raises(np.linalg.LinAlgError):
        lapack.factorised(-matrix)


@pytest.mark.parametrize(
    "matrix", [np.eye(4, dtype=np.float32), np.eye(8)[::2, ::2], np.ones((4, 3)), frozen(np.eye(4))]
)
def test_a_matrix_of_another_type_or_layout_is_refused(matrix):
    with pytest.raises(ValueError, match="C-contiguous matrix of float64"):
        lapack.factorised(matrix)


def test_a_right_side_of_another_length_is_refused():
    with pytest.raises(ValueError, match="columns of 4 numbers"):
        lapack.solved(np.eye(4, dtype=np.float32), np.ones((3, 2)))
