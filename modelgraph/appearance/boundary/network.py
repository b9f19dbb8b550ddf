"""A perceptron with one hidden layer, which says of a place whether it is inside, outside or on the boundary."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from modelgraph.arrays import Array
from modelgraph.io.archive import stored
from modelgraph.kernels.profiles import UNITS_AT_ONCE

UNITS = 3 * UNITS_AT_ONCE
EPOCHS, BATCH = 6, 256
LEARNING_RATE, WARM_UP = 0.02, 20  # it rises for so many batches, and then falls to 0
WEIGHT_DECAY = 0.05


@stored("network")
@dataclass(frozen=True, eq=False)
class Network:
    """outputs = tanh(max(0, inputs @ hidden) @ output + bias). The last input is 1."""

    hidden: Array
    output: Array
    bias: Array


def averaged(networks: Sequence[Network]) -> Network:
    """Before the tanh."""
    output = np.vstack([one.output for one in networks]) / np.float32(len(networks))
    return Network(np.hstack([one.hidden for one in networks]), output, np.mean([one.bias for one in networks], 0))


def train_network(inputs: Array, targets: Array, random: np.random.Generator) -> Network:
    """By Adam (Kingma and Ba, 2015), on the cross-entropy of `targets` from −1 to 1."""
    centre = np.append(inputs[:, :-1].mean(0), np.float32(0))
    inputs, shapes = inputs - centre, [(inputs.shape[1], UNITS), (UNITS, targets.shape[1]), (1, targets.shape[1])]
    ends = np.cumsum([math.prod(shape) for shape in shapes])
    weights, gradient, mean, square = np.zeros((4, ends[-1]), np.float32)
    (hidden, output, bias), (of_hidden, of_output, of_bias) = (
        [part.reshape(shape) for part, shape in zip(np.split(flat, ends[:-1]), shapes, strict=True)]
        for flat in (weights, gradient)
    )
    hidden[:], output[:] = (random.normal(0, len(one) ** -0.5, one.shape) for one in (hidden, output))
    batches = random.integers(len(inputs), size=(math.ceil(EPOCHS * len(inputs) / BATCH), BATCH))
    for done, rows in enumerate(batches):
        given = inputs.take(rows, 0)
        active = np.maximum(given @ hidden, 0)
        errors = (np.tanh(active @ output + bias) - targets.take(rows, 0)) / BATCH
        of_hidden[:], of_output[:] = given.T @ (errors @ output.T * (active > 0)), active.T @ errors
        of_bias[:] = errors.sum(0)
        mean += 0.1 * (gradient - mean)
        square += max(0.01, 1 / (done + 1)) * (gradient**2 - square)
        rate = LEARNING_RATE * min((done + 1) / WARM_UP, 1 - done / len(batches))
        weights -= rate * (mean / (np.sqrt(square) + 1e-8) + WEIGHT_DECAY * weights)
    hidden[-1] -= centre @ hidden
    return Network(hidden, output, bias[0])
