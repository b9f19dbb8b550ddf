"""Recording how values follow from others, as flat arrays that the kernels run and differentiate."""

from typing import NamedTuple, TypeAlias

import numpy as np

from modelgraph.arrays import Array
from modelgraph.kernels import tape as kernels
from modelgraph.kernels.pose import POSE
from modelgraph.shape.pose import freedom, pose_jacobian

Slots: TypeAlias = Array
"""Positions in the vector of values."""


class Tape:
    """Each operation reads slots and fills new ones, so the tape is a directed acyclic graph in running order."""

    def __init__(self) -> None:
        self.values: list[float] = [0.0]
        self._rows: list[tuple[int, ...]] = []
        self._inputs: list[int] = []
        self._constants: list[Array] = []
        self._constant_count = 0

    @staticmethod
    def zeros(count: int) -> Slots:
        return np.zeros(count, np.int64)

    def given(self, values: Array) -> Slots:
        """New slots that no operation writes: constants, inputs or variables."""
        self.values.extend(values)
        return np.arange(len(self.values) - len(values), len(self.values))

    def operation(self, kind: int, inputs: Slots, count: int, constants: Array | None = None) -> Slots:
        self._rows.append((kind, len(self._inputs), len(inputs), len(self.values), count, self._constant_count))
        self._inputs.extend(inputs)
        if constants is not None:
            self._constants.append(constants.ravel())
            self._constant_count += constants.size
        return self.given(np.zeros(count))

    def linear(self, inputs: Slots, matrix: Array, offset: Array | float = 0.0) -> Slots:
        """inputs @ matrix + offset"""
        count = matrix.shape[1]
        return self.operation(kernels.LINEAR, inputs, count, np.vstack([matrix, np.broadcast_to(offset, count)]))

    def compose(self, first: Slots, second: Slots) -> Slots:
        """The pose first ∘ second."""
        return self.operation(kernels.COMPOSE, np.append(first, second), POSE)

    def relative(self, reference: Slots, pose: Slots) -> Slots:
        """The pose reference⁻¹ ∘ pose."""
        return self.operation(kernels.RELATIVE, np.append(reference, pose), POSE)

    def product(self, left: Slots, right: Slots) -> Slots:
        """left @ right, of two matrices of slots."""
        height, width = len(left), right.shape[1]
        return self.operation(kernels.PRODUCT, np.append(left, right), height * width, np.array(width)).reshape(
            -1, width
        )

    def inverse(self, matrix: Slots) -> Slots:
        """Of a matrix near the identity."""
        return self.operation(kernels.INVERSE, matrix.ravel(), matrix.size, np.array(len(matrix))).reshape(matrix.shape)

    def point(self, parameters: Slots, mean: Array, modes: Array) -> Slots:
        """A node's landmark, from that landmark's mean (d) and its share of the basis (k, d)."""
        local = self.linear(parameters[POSE:], modes, mean)
        return self.compose(parameters[:POSE], np.append(local, self.zeros(POSE - len(mean))))[: len(mean)]

    def common_pose(self, poses: list[Slots], rests: Array, spreads: Array, dimension: int, align: str) -> Slots:
        """The pose of a group whose members usually have the poses `rests` in it, by least squares on its landmarks.

        It starts from the largest member's view of it, so it moves exactly with the group.
        """
        free = freedom(dimension, align)
        if not free.any():
            return self.zeros(POSE)
        moves = np.tile(np.eye(POSE), (len(rests), 1, 1))
        moves[:, :, :3] = [pose_jacobian(rest[None, :3]) for rest in rests]
        weighted = np.hstack(list(moves * spreads[:, None])) * free[:, None]
        jacobian_pinv = spreads.reshape(-1, 1) * np.linalg.pinv(weighted, rcond=1e-6) * free
        largest = int(np.linalg.norm(spreads, axis=1).argmax())
        undone = self.relative(self.given(rests[largest]), self.zeros(POSE))
        common = np.where(free, self.compose(poses[largest], undone), 0)
        for _ in range(2):
            seen = np.concatenate([self.relative(common, pose) for pose in poses])
            common = self.compose(common, self.linear(seen, jacobian_pinv, -rests.ravel() @ jacobian_pinv))
        return common

    def finish(self, variables: Slots | None = None) -> "Recording":
        table = np.array(self._rows, np.int64).reshape(-1, 6)
        inputs, varies = np.array(self._inputs, np.int64), np.zeros(len(self.values), bool)
        if variables is not None:
            varies[variables] = True
            for _, first, count, out, outputs, _ in table:
                varies[out : out + outputs] = varies[inputs[first : first + count]].any()
        operations = kernels.Operations(table, inputs, np.concatenate([np.zeros(0), *self._constants]), varies)
        return Recording(operations, np.array(self.values))


class Recording(NamedTuple):
    operations: kernels.Operations
    values: Array
    """As they stand before a run."""

    def run(self, slots: Slots, values: Array) -> Array:
        """Every value, with `values` put in `slots`."""
        out = self.values.copy()
        out[slots] = values
        kernels.forward(self.operations, out, np.empty(2 * len(out) + 3 * POSE))
        return out
