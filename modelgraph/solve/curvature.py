"""The Gauss-Newton matrix Σ weight·JᵀPJ of an objective, and its factorisation."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from modelgraph.arrays import Array
from modelgraph.kernels import tape as kernels
from modelgraph.kernels.lapack import factorised
from modelgraph.solve.coupling import GaussianTerm
from modelgraph.solve.tape import Slots

DAMPING = 1e-4  # per squared step, so that a variable that no term bears on stays put
WIDE_FROM = 100  # variables
SPARSE_FROM = 400  # variables
SPARSE_BELOW = 0.15  # share of the matrix's entries

Solver = Callable[[Array], Array]
"""Multiplies by the matrix's inverse."""


class Block(NamedTuple):
    """A dense matrix whose columns stand for a few of the variables."""

    columns: Array
    matrix: Array

    @property
    def wide(self) -> bool:
        """Whether its square would be far larger than itself, as for a member of a large driver."""
        return len(self.columns) > max(WIDE_FROM, 2 * len(self.matrix))

    def weighted(self, precision: Array) -> Array:
        return precision @ self.matrix if precision.ndim == 2 else precision[:, None] * self.matrix

    def squared(self, precision: Array) -> "Block":
        return Block(self.columns, self.matrix.T @ self.weighted(precision))


def _squared_together(terms: Sequence[tuple[Block, Array]]) -> Block:
    """The sum of these blocks' squares under their precisions, as one product."""
    columns = np.unique(np.concatenate([block.columns for block, _ in terms]))
    ends = np.cumsum([len(block.matrix) for block, _ in terms])
    left, right = np.zeros((2, ends[-1], len(columns)))
    for end, (block, precision) in zip(ends, terms, strict=True):
        places = slice(end - len(block.matrix), end), np.searchsorted(columns, block.columns)
        left[places], right[places] = block.matrix, block.weighted(precision)
    return Block(columns, left.T @ right)


class Jacobians:
    """How each value on the tape changes with the variables, at one point."""

    def __init__(self, operations: kernels.Operations, variables: Slots, values: Array) -> None:
        count = len(values)
        self._owner, self._row = np.full(count, -1), np.zeros(count, int)
        self._column = np.full(count, -1)
        self._column[variables] = np.arange(len(variables))
        self._blocks: dict[int, Block] = {}
        adjoint, scratch = np.zeros(count), np.empty(2 * count + 32)
        for index, (kind, first, inputs, out, outputs, constant) in enumerate(operations.table):
            if not outputs or not operations.varies[out]:
                continue
            if kind == kernels.LINEAR:
                local = operations.constants[constant : constant + inputs * outputs].reshape(inputs, outputs).T
            else:
                local = np.empty((outputs, inputs))
                kernels.jacobian(operations, index, values, adjoint, scratch, local)
            given = self.of(operations.inputs[first : first + inputs])
            self._blocks[index] = Block(given.columns, local @ given.matrix)
            self._owner[out : out + outputs], self._row[out : out + outputs] = index, np.arange(outputs)

    def of(self, slots: Slots) -> Block:
        owners, direct = self._owner[slots], self._column[slots]
        blocks = {owner: self._blocks[owner] for owner in np.unique(owners[owners >= 0])}
        columns = np.unique(np.concatenate([direct[direct >= 0], *(block.columns for block in blocks.values())]))
        matrix = np.zeros((len(slots), len(columns)))
        matrix[direct >= 0, np.searchsorted(columns, direct[direct >= 0])] = 1
        for owner, block in blocks.items():
            rows = np.flatnonzero(owners == owner)
            matrix[np.ix_(rows, np.searchsorted(columns, block.columns))] = block.matrix[self._row[slots[rows]]]
        return Block(columns, matrix)


class Curvature:
    def __init__(
        self, jacobians: Jacobians, steps: Array, priors: Sequence[GaussianTerm], evidence: Sequence[Slots]
    ) -> None:
        self.jacobians, self._steps = jacobians, steps
        self._priors = [q.precision for q in priors]
        self._blocks = [self.jacobians.of(slots) for slots in (*(q.slots for q in priors), *evidence)]
        indexed = enumerate(zip(self._blocks, self._priors, strict=False))
        self._squares = {index: block.squared(precision) for index, (block, precision) in indexed if not block.wide}

    def factor(self, weights: Sequence[float], precisions: Sequence[Array], damping: float = DAMPING) -> Solver:
        """`weights` are the priors', then the evidence's, whose `precisions` these are."""
        squares, drivers = [], defaultdict(list)
        terms = zip(weights, self._blocks, [*self._priors, *precisions], strict=True)
        for index, (weight, block, precision) in enumerate(terms):
            if weight and block.wide:
                drivers[block.columns[0]].append((block, weight * precision))
            elif weight:
                squares.append((weight, self._squares.get(index) or block.squared(precision)))
        squares += [(1.0, _squared_together(members)) for members in drivers.values()]
        count, entries = len(self._steps), sum(square.matrix.size for _, square in squares)
        form = _sparse if count > SPARSE_FROM and entries < SPARSE_BELOW * count**2 else _dense
        return form((Block(one.columns, weight * one.matrix) for weight, one in squares), damping / self._steps**2)


def _dense(blocks: Iterable[Block], damping: Array) -> Solver:
    matrix = np.diag(damping)
    for columns, block in blocks:
        whole = len(columns) and columns[-1] - columns[0] == len(columns) - 1  # a slice is several times as quick
        matrix[(slice(columns[0], columns[-1] + 1),) * 2 if whole else np.ix_(columns, columns)] += block
    matrix[np.diag_indices_from(matrix)] *= 1 + 1e-10  # against rounding, where stiff terms cancel
    lower = factorised(matrix)

    def solve(right: Array) -> Array:
        if right.ndim == 1:
            return blas.dtrsv(lower, blas.dtrsv(lower, right, lower=1), lower=1, trans=1, overwrite_x=True)
        return lapack.dpotrs(lower, right, lower=True)[0]

    return solve


def _sparse(terms: Iterable[Block], damping: Array) -> Solver:
    from scipy import sparse
    from scipy.sparse.linalg import splu

    blocks = list(terms)
    rows = np.concatenate([np.arange(len(damping)), *(np.repeat(c, len(c)) for c, _ in blocks)])
    columns = np.concatenate([np.arange(len(damping)), *(np.tile(c, len(c)) for c, _ in blocks)])
    entries = np.concatenate([damping, *(block.ravel() for _, block in blocks)])
    matrix = sparse.csc_array((entries, (rows, columns)))
    return splu(matrix, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}).solve
