"""A node's shapes as a mean and principal modes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from modelgraph.arrays import Array
from modelgraph.errors import InputError, suggest
from modelgraph.model import Model
from modelgraph.model.calculation import Calculation
from modelgraph.shape.blend import Blend
from modelgraph.shape.pose import MIRROR, align_all, place, radius, unplace
from modelgraph.shape.statistics import mode_count, principal
from modelgraph.solve.parts import Anatomy
from modelgraph.spec import Connecting, Generic
from modelgraph.spec.functions import Value

BLOCK = 1 << 18  # coordinates made at once, which stay in the processor's cache
MOST_ROWS = 4096
FEWEST = 3  # cases


class Piece(NamedTuple):
    """The part of a space that lies in one source."""

    indices: Array
    """Its landmarks in the source, sorted."""
    columns: Array
    """(n, d): where their coordinates are in a shape's row."""
    anatomies: Mapping[str, Anatomy]
    """Its nodes, with indices counted in this piece."""
    units: str
    frame: str

    @property
    def faces(self) -> Array | None:
        faces = [one.indices[one.faces] for one in self.anatomies.values() if one.faces is not None]
        return np.vstack(faces) if sum(map(len, faces)) else None


@dataclass(frozen=True, eq=False)
class Space:
    """A shape is `mean + coefficients @ modes`, with coefficients in standard deviations."""

    name: str
    align: str
    pieces: Mapping[str, Piece]
    mean: Array
    modes: Array
    variances: Array
    """Of every mode that the training shapes have, those that the node leaves out too."""
    shapes: Array
    """The training shapes, aligned, a row each."""
    coefficients: Array
    cases: Array
    """Each row's training case, counted from 0 in sorted order. A node with a mirror has two rows a case."""
    exact: bool
    """Whether the model holds the training shapes, and not only their part in the modes that it keeps."""

    @property
    def units(self) -> str:
        return " and ".join(dict.fromkeys(piece.units for piece in self.pieces.values()))

    def points(self, rows: Array) -> dict[str, Array]:
        """By source, (..., n, d)."""
        return {source: rows[..., piece.columns] for source, piece in self.pieces.items()}

    def instance(self, coefficients: Array) -> dict[str, Array]:
        """Modes beyond those given are at their mean."""
        return self.points(self.mean + coefficients @ self.modes[: coefficients.shape[-1]])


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
            step = step if any(blend.made is not None for blend in blends.values()) else MOST_ROWS

    def __call__(self, coefficients: Array) -> Array:
        """(values, m) from (m, modes). Modes beyond those given are at their mean."""
        return np.hstack([self.calculation(shapes) for shapes in self._shapes(coefficients)])

    def of_cases(self) -> Array:
        return np.array(self.calculation({s: np.take(self.space.shapes, at, 1) for s, at in self.columns.items()}))

    def normalise(self, coefficients: Array) -> None:
        """Give each comparison's margin unit variance over these shapes, so that they can be weighed together."""
        scales = self.calculation.scales
        blocks = [[run[one] for one in scales] for run in map(self.calculation.run, self._shapes(coefficients))]
        for one, margins in zip(scales, np.hstack(blocks), strict=True):
            finite = margins[np.isfinite(margins)]
            scales[one] *= float(finite.std() or 1) if len(finite) else 1


def space_of(model: Model, name: str) -> Space:
    """Learned from the node's training shapes, whatever its scheme. Each frame is aligned by itself."""
    graph = model.graph
    node = graph.nodes.get(name)
    if not isinstance(node, Generic | Connecting):
        hint = suggest(name, [*graph.generic, *graph.connecting])
        raise InputError(f'no generic or connecting node is named "{name}".{hint}')
    settings = node.shape if isinstance(node, Generic) else node
    align = settings.align if settings.align in ("none", "rigid") else "similarity"
    leaves = model.plan.leaves[name]
    pieces = _pieces(model, leaves)
    rows, cases = _training_shapes(model, name, pieces)
    if len(cases) < FEWEST:
        raise InputError(f'too few cases: only {len(cases)} have all of "{name}".')
    weights = np.ones(rows.shape[1])
    frames = sorted({piece.frame for piece in pieces.values()})
    for frame in frames:
        columns = np.vstack([piece.columns for piece in pieces.values() if piece.frame == frame])
        if align != "none" and len(columns) > 1:
            poses = align_all(rows[:, columns], align)[1]
            rows[:, columns] = unplace(poses, rows[:, columns])
        if len(frames) > 1:  # their units may differ, and neither should drown the other
            weights[columns] = 1 / (radius(rows[:, columns].mean(0)) or 1)
    mean = rows.mean(0)
    axes, variances = principal((rows - mean) * weights)
    if not len(variances):
        raise InputError(f'"{name}" has the same shape in every training case, so it has no modes.')
    count = mode_count(variances, settings.modes)
    deviations = np.sqrt(variances[:count])
    coefficients = (rows - mean) * weights @ axes[:count].T / deviations
    modes = axes[:count] * deviations[:, None] / weights
    return Space(name, align, pieces, mean, modes, variances, rows, coefficients, cases, _exact(model, leaves))


def _pieces(model: Model, leaves: Sequence[str]) -> dict[str, Piece]:
    pieces, start = {}, 0
    for name, source in model.parts.sources.items():
        if own := {leaf: node.anatomy for leaf, node in model.parts.nodes_of(name).items() if leaf in leaves}:
            indices = np.unique(np.concatenate([anatomy.indices for anatomy in own.values()]))
            columns = start + np.arange(len(indices) * source.dimension).reshape(len(indices), -1)
            anatomies = {
                leaf: Anatomy(name, np.searchsorted(indices, one.indices), one.outlines, one.closed, one.faces)
                for leaf, one in own.items()
            }
            pieces[name], start = Piece(indices, columns, anatomies, source.units, source.frame), start + columns.size
    return pieces


def _training_shapes(model: Model, name: str, pieces: Mapping[str, Piece]) -> tuple[Array, Array]:
    """In the world, for the cases that have every piece, with a generic node's mirrored twin's."""
    parts, knowledge = model.parts, model.knowledge

    def world(leaf: str) -> Array:
        shapes = parts.nodes[leaf].shape.instance(knowledge.states[:, parts.spans[leaf]])
        return place(np.nan_to_num(knowledge.placements[parts.frame(leaf)]), shapes)

    rows = np.zeros((model.cases, sum(piece.columns.size for piece in pieces.values())))
    copies, twins = np.zeros(rows.shape[1]), []
    for piece in pieces.values():
        for leaf, anatomy in piece.anatomies.items():
            rows[:, piece.columns[anatomy.indices]] += world(leaf)
            copies[piece.columns[anatomy.indices]] += 1
    for other, node in model.graph.generic.items():
        if name in parts.nodes and (node.mirror_of == name or model.graph.generic[name].mirror_of == other):
            twins.append(np.empty(rows.shape))
            twins[-1][:, piece.columns[anatomy.indices]] = world(other) * MIRROR[: piece.columns.shape[1]]
    rows = np.vstack([rows / copies, *twins])
    whole = ~np.isnan(rows).any(1)
    return rows[whole], np.flatnonzero(whole) % model.cases


def _exact(model: Model, leaves: Sequence[str]) -> bool:
    shapes = {leaf: model.parts.nodes[leaf].shape for leaf in leaves}
    generic = model.graph.generic
    return all(generic[leaf].shape.modes == "all" or s.free.sum() >= s.mean.size for leaf, s in shapes.items())
