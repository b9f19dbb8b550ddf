"""A node's shapes as a mean and principal modes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from modelgraph.arrays import Array
from modelgraph.errors import InputError, suggest
from modelgraph.model import Model
from modelgraph.shape.anatomy import Anatomy
from modelgraph.shape.pose import MIRROR, generalised_procrustes, place, radius, unplace
from modelgraph.shape.statistics import mode_count, pca
from modelgraph.shapespace.conditioning import Given, Table, condition_of, regressed
from modelgraph.spec import Connecting, Generic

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


@dataclass(frozen=True, eq=False, repr=False)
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
    names: Sequence[str] | None
    """Each row's. None if the model's file of cases is absent, so that the rows are synthetic."""
    real: Array
    """Which rows are real cases of this population: of the given groups, if there are any."""
    given: Given
    design: Array
    """The rows' covariates less the given ones."""

    def __repr__(self) -> str:
        return f"<Space of {self.name}: {len(self.modes)} modes from {len(self.shapes)} shapes>"

    def titled(self, title: str) -> str:
        return ", ".join([title, *(f"{name} = {value}" for name, value in self.given.items())])

    def real_names(self, among: Array) -> list[str]:
        """Of those of the real rows that `among` marks."""
        return np.array(self.names)[self.real][among].tolist() if self.names else []

    @property
    def units(self) -> str:
        return " and ".join(dict.fromkeys(piece.units for piece in self.pieces.values()))

    def points(self, rows: Array) -> dict[str, Array]:
        """By source, (..., n, d)."""
        return {source: rows[..., piece.columns] for source, piece in self.pieces.items()}

    def instance(self, coefficients: Array) -> dict[str, Array]:
        """Modes beyond those given are at their mean."""
        return self.points(self.mean + coefficients @ self.modes[: coefficients.shape[-1]])


def space_of(model: Model, name: str, given: Given | None = None, covariates: Table = None) -> Space:
    """Learned from the node's training shapes, whatever its scheme. Each frame is aligned by itself.

    With `given`, such as `{"sex": "F", "height_m": 1.6}`, it is the space of the people with those covariates.
    """
    graph = model.graph
    graph.check_modelled(name)
    node = graph.nodes.get(name)
    if not isinstance(node, Generic | Connecting):
        hint = suggest(name, [*graph.generic, *graph.connecting])
        raise InputError(f'no generic or connecting node is named "{name}".{hint}')
    settings = node.shape if isinstance(node, Generic) else node
    align = settings.align if settings.align in ("none", "rigid") else "similarity"
    leaves = model.plan.leaves[name]
    pieces = _pieces(model, leaves)
    rows, places = _training_shapes(model, name, pieces)
    condition = condition_of(model, places % model.cases, given or {}, covariates)
    rows, (twins, cases) = rows[condition.known], np.divmod(places[condition.known], model.cases)
    if len(cases) < FEWEST:
        raise InputError(f'too few cases: only {len(cases)} have all of "{name}".')
    weights = np.ones(rows.shape[1])
    frames = sorted({piece.frame for piece in pieces.values()})
    for frame in frames:
        columns = np.vstack([piece.columns for piece in pieces.values() if piece.frame == frame])
        if align != "none" and len(columns) > 1:
            poses = generalised_procrustes(rows[:, columns], align)[1]
            rows[:, columns] = unplace(poses, rows[:, columns])
        if len(frames) > 1:  # their units may differ, and neither should drown the other
            weights[columns] = 1 / (radius(rows[:, columns].mean(0)) or 1)
    mean, residuals = regressed(rows, condition.design)
    axes, variances = pca(residuals * weights)
    if not len(variances):
        raise InputError(f'"{name}" has the same shape in every training case, so it has no modes.')
    count = mode_count(variances, settings.modes)
    deviations = np.sqrt(variances[:count])
    coefficients = (rows - mean) * weights @ axes[:count].T / deviations
    modes = axes[:count] * deviations[:, None] / weights
    known = model.trained.case_names
    names = known and [known[case] + " (mirrored)" * bool(twin) for case, twin in zip(cases, twins, strict=True)]
    of_rows = rows, coefficients, cases, _exact(model, leaves), names, condition.alike & bool(names)
    return Space(name, align, pieces, mean, modes, variances, *of_rows, dict(given or {}), condition.design)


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
    """In the world, for the cases that have every piece, with a generic node's mirrored twin's after them.

    Also gives each row's place, as if no case were left out.
    """
    parts, trained = model.parts, model.trained

    def world(leaf: str) -> Array:
        shapes = parts.nodes[leaf].shape.instance(trained.states[:, parts.spans[leaf]])
        return place(np.nan_to_num(trained.placements[parts.frame(leaf)]), shapes)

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
    return rows[whole], np.flatnonzero(whole)


def _exact(model: Model, leaves: Sequence[str]) -> bool:
    shapes = {leaf: model.parts.nodes[leaf].shape for leaf in leaves}
    generic = model.graph.generic
    return all(generic[leaf].shape.modes == "all" or s.free.sum() >= s.mean.size for leaf, s in shapes.items())
