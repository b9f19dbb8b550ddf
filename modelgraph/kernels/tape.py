"""A stage's objective: a tape of operations over one vector of values, then weighted quadratic terms.

The tape runs from the stage's variables, through drivers, to each node's parameters and on to what the terms read.
"""

from typing import NamedTuple

from modelgraph.arrays import Array
from modelgraph.kernels.jit import kernel
from modelgraph.kernels.pose import POSE, add_scaled, compose, dot, invert, load, store

LINEAR, COMPOSE, RELATIVE, PRODUCT, INVERSE = range(5)
DELTA = 1e-7  # of forward differences; poses are near unit size in all but translation, where they are linear


class Operations(NamedTuple):
    table: Array
    """A row for each: kind, first input, input count, first output slot, output count, first constant."""
    inputs: Array
    constants: Array
    """For LINEAR: one row for each input, then the offset. For PRODUCT and INVERSE: the result's width."""
    varies: Array
    """For each slot, whether it depends on a variable."""


class Terms(NamedTuple):
    table: Array
    """A row for each: first slot, slot count, first entry of its precision, entry count (the diagonal's, or all)."""
    slots: Array
    means: Array
    precisions: Array
    weights: Array


@kernel
def combine(kind: int, given: Array, out: Array) -> None:
    """COMPOSE or RELATIVE of the two poses in `given`."""
    first = load(given)
    store(compose(invert(first) if kind == RELATIVE else first, load(given[POSE:])), out)


@kernel
def _invert(matrix: Array, size: int) -> None:
    """Gauss-Jordan in place. There is no pivoting, as the tape's matrices lie near the identity."""
    for k in range(size):
        pivot = matrix[k * size : (k + 1) * size]
        factor, pivot[k] = 1 / pivot[k], 1.0
        for j in range(size):
            pivot[j] *= factor
        for i in range(size):
            if i != k:
                factor, matrix[i * size + k] = matrix[i * size + k], 0.0
                add_scaled(matrix[i * size :], -factor, pivot)


@kernel
def _product(inputs: Array, width: int, values: Array, out: Array, back: bool, adjoint: Array) -> None:
    """out = left·right, whose slots follow each other in `inputs`. Going `back`, `out` holds its derivatives."""
    height = len(out) // width
    inner = len(inputs) // (height + width)
    for at in range(len(out)):
        total = 0.0
        for k in range(inner):
            left, right = inputs[at // width * inner + k], inputs[height * inner + k * width + at % width]
            total += values[left] * values[right]
            if back:
                adjoint[left] += out[at] * values[right]
                adjoint[right] += out[at] * values[left]
        if not back:
            out[at] = total


@kernel
def forward(operations: Operations, values: Array, scratch: Array) -> None:
    for o in range(len(operations.table)):
        row = operations.table[o]
        inputs, out = operations.inputs[row[1] : row[1] + row[2]], values[row[3] : row[3] + row[4]]
        if row[0] == LINEAR:
            matrix, count = operations.constants[row[5] :], len(out)
            for j in range(count):
                out[j] = matrix[len(inputs) * count + j]
            for i in range(len(inputs)):
                add_scaled(out, values[inputs[i]], matrix[i * count : (i + 1) * count])
        elif row[0] == PRODUCT:
            _product(inputs, int(operations.constants[row[5]]), values, out, False, scratch)
        elif row[0] == INVERSE:
            for i in range(len(inputs)):
                out[i] = values[inputs[i]]
            _invert(out, int(operations.constants[row[5]]))
        else:
            for i in range(len(inputs)):
                scratch[i] = values[inputs[i]]
            combine(row[0], scratch[: len(inputs)], out)


@kernel
def backward(operations: Operations, table: Array, values: Array, adjoint: Array, scratch: Array) -> None:
    """Carry derivatives from the outputs of the operations in `table` back to their inputs."""
    for o in range(len(table) - 1, -1, -1):
        row = table[o]
        inputs, count = operations.inputs[row[1] : row[1] + row[2]], row[4]
        out, pull = values[row[3] : row[3] + count], adjoint[row[3] : row[3] + count]
        if row[0] == LINEAR:
            matrix = operations.constants[row[5] :]
            for i in range(len(inputs)):
                adjoint[inputs[i]] += dot(pull, matrix[i * count : (i + 1) * count])
        elif row[0] == PRODUCT:
            _product(inputs, int(operations.constants[row[5]]), values, pull, True, adjoint)
        elif row[0] == INVERSE:  # −outᵀ·pull·outᵀ
            size = int(operations.constants[row[5]])
            for at in range(count):
                factor = dot(pull[at // size * size :][:size], out[at % size * size :])
                for i in range(size):
                    adjoint[inputs[i * size + at % size]] -= out[at // size * size + i] * factor
        else:
            given, moved = scratch[: len(inputs)], scratch[len(inputs) : len(inputs) + count]
            for i in range(len(inputs)):
                given[i] = values[inputs[i]]
            for i in range(len(inputs)):
                if operations.varies[inputs[i]]:
                    given[i] += DELTA
                    combine(row[0], given, moved)
                    given[i] = values[inputs[i]]
                    add_scaled(moved, -1.0, out)
                    adjoint[inputs[i]] += dot(pull, moved) / DELTA


@kernel
def jacobian(operations: Operations, o: int, values: Array, adjoint: Array, scratch: Array, out: Array) -> None:
    """Operation `o`'s outputs by its inputs. A slot that is read twice is counted at its first reading."""
    row = operations.table[o]
    for j in range(row[4]):
        adjoint[row[3] + j] = 1.0
        backward(operations, operations.table[o : o + 1], values, adjoint, scratch)
        adjoint[row[3] + j] = 0.0
        for i in range(row[2]):
            slot = operations.inputs[row[1] + i]
            out[j, i], adjoint[slot] = adjoint[slot], 0.0


@kernel
def quadratics(terms: Terms, values: Array, adjoint: Array, scratch: Array) -> float:
    """Σ weight·½·rᵀ·precision·r with r = values[slots] − means. Its derivative is added to `adjoint`."""
    total = 0.0
    for t in range(len(terms.table)):
        row, weight = terms.table[t], terms.weights[t]
        if weight == 0:
            continue
        count = row[1]
        slots, precision, residual = terms.slots[row[0] :], terms.precisions[row[2] :], scratch[:count]
        for i in range(count):
            residual[i] = values[slots[i]] - terms.means[row[0] + i]
        for i in range(count):
            pull = precision[i] * residual[i] if row[3] == count else dot(residual, precision[i * count :])
            adjoint[slots[i]] += weight * pull
            total += 0.5 * weight * pull * residual[i]
    return total


@kernel
def objective(
    operations: Operations,
    priors: Terms,
    evidence: Terms,
    variables: Array,
    x: Array,
    values: Array,
    adjoint: Array,
    scratch: Array,
    gradient: Array,
) -> float:
    """The energy at the variables `x`, and its gradient unless `gradient` is empty."""
    for i in range(len(x)):
        values[variables[i]] = x[i]
    forward(operations, values, scratch)
    for i in range(len(adjoint)):
        adjoint[i] = 0.0
    energy = quadratics(priors, values, adjoint, scratch) + quadratics(evidence, values, adjoint, scratch)
    if len(gradient):
        backward(operations, operations.table, values, adjoint, scratch)
        for i in range(len(x)):
            gradient[i] = adjoint[variables[i]]
    return energy
