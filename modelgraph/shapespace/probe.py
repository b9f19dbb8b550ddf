"""Measuring many of a space's shapes without making them whole."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from modelgraph.arrays import Array
from modelgraph.measures.blend import Blend
from modelgraph.measures.calculation import Calculation
from modelgraph.model import Model
from modelgraph.shapespace.space import Space
from modelgraph.spec.functions import Value

BLOCK = 1 << 18  # coordinates made at once, which stay in the processor's cache
MOST_ROWS = 4096


class Probe:
    """Values of a space's shapes, from only the landmarks that they read."""

    def __init__(self, model: Model, space: Space, values: Sequence[Value]) -> None:
        anatomies = {name: node.anatomy for name, node in model.parts.nodes.items()}
        self.space, self.calculation = space, Calculation(values, anatomies, compact=True)
        self.columns = {
            source: space.pieces[source].columns[np.searchsorted(space.pieces[source].indices, indices)]
            for source, indices in self.calculation.reads.items()
        }
        rows = np.vstack([space.mean, space.modes])
        self.bases = {source: np.take(rows, columns, 1) for source, columns in self.columns.items()}
        self.polynomials: dict[str, dict] = {source: {} for source in self.bases}

    def _shapes(self, coefficients: Array) -> Iterator[dict[str, Any]]:
        """In blocks, which are small while the calculation asks for points."""
        start, step = 0, max(BLOCK // sum(columns.size for columns in self.columns.values()), 32)
        while start < len(coefficients):
            rows = np.insert(coefficients[start : start + min(step, MOST_ROWS)], 0, 1, axis=1)
            blends = {s: Blend(rows, basis[: rows.shape[1]], self.polynomials[s]) for s, basis in self.bases.items()}
            yield blends
            start += len(rows)
            step = step if any(blend.expanded for blend in blends.values()) else MOST_ROWS

    def __call__(self, coefficients: Array) -> Array:
        """(values, m) from (m, modes). Modes beyond those given are at their mean."""
        return np.hstack([self.calculation(shapes) for shapes in self._shapes(coefficients)])

    def of_cases(self) -> Array:
        """(values, real cases)"""
        shapes = {source: np.take(self.space.shapes, at, 1) for source, at in self.columns.items()}
        return np.array(self.calculation(shapes))[:, self.space.real]

    def normalise(self, coefficients: Array) -> None:
        """Give each comparison's margin unit variance over these shapes, so that they can be weighed together."""
        scales = self.calculation.scales
        blocks = [[run[one] for one in scales] for run in map(self.calculation.run, self._shapes(coefficients))]
        for one, margins in zip(scales, np.hstack(blocks), strict=True):
            finite = margins[np.isfinite(margins)]
            scales[one] *= float(finite.std() or 1) if len(finite) else 1
