"""Finding how boundaries are turned, by iterated closest points from each way that their principal axes may match."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from modelgraph.arrays import Array, spaced
from modelgraph.parallel.threads import thread_map
from modelgraph.shape.correspondence.registration import Target
from modelgraph.shape.correspondence.templates import TEMPLATE_CASES, Case, principal_axes, typical
from modelgraph.shape.pose import axis_turns, radius
from modelgraph.shape.surfaces import Surface

ICP_POINTS = 300  # with which a pose is tried
FIRST_ROUNDS, ROUNDS = 2, 12  # for every start, and for the best few
CLEAR_GAIN = 0.2  # radii of error that a turn must save, to show that the cases do not lie alike
LEAST_GAIN = 0.9  # of the error from a start as the case lies: what another start must leave, to win


class Match(NamedTuple):
    error: float
    """As a share of the radius."""
    turn: Array


class Reference:
    """One case's structures, onto which those of another are turned together."""

    def __init__(self, case: Case) -> None:
        self.case, self.count = case, ICP_POINTS // len(case) + 1
        self.targets = {name: Target(surface, 4 * self.count) for name, surface in case.items()}


class Alignment:
    """Of the structures that a case shares with the reference."""

    def __init__(self, reference: Reference, case: Case) -> None:
        names = [name for name in reference.case if name in case]
        # Copies, so that what is worked out from each surface is not kept for all the cases.
        self.surfaces = [Surface(case[name].points, case[name].cells) for name in names]
        self.targets = [reference.targets[name] for name in names]
        points, self.normals = map(np.array, zip(*(one.samples(reference.count) for one in self.surfaces), strict=True))
        self.dimension = points.shape[2]
        places = np.vstack([one.sparse[:, : self.dimension] for one in self.targets])
        self.centre, self.radius = places.mean(0), radius(places)
        self.points = (points - points.mean((0, 1))) * self.radius / radius(points.reshape(-1, self.dimension))

    def as_given(self, rounds: int) -> Match:
        return self._tried(np.eye(self.dimension), rounds)

    def best(self, hand: int = 1) -> Match:
        """Of the rotations or, if `hand` is −1, of the reflections."""
        ours, theirs = (principal_axes(_united(own))[1] for own in (self.surfaces, [t.surface for t in self.targets]))
        first = [self._tried(theirs @ turn @ ours.T, FIRST_ROUNDS) for turn in axis_turns(self.dimension, hand)]
        last = [self._tried(one.turn, ROUNDS) for one in sorted(first, key=lambda one: one.error)[:4]]
        return min(last, key=lambda one: one.error)

    def _tried(self, turn: Array, rounds: int) -> Match:
        shift = self.centre
        for _ in range(rounds + 1):
            moved = zip(self.targets, self.points @ turn.T + shift, self.normals @ turn.T, strict=True)
            distances, nearest = zip(*(one.tree.query(one.placed(*own)) for one, *own in moved), strict=True)
            goals = np.vstack([one.dense[own, : len(turn)] for one, own in zip(self.targets, nearest, strict=True)])
            u, _, vt = np.linalg.svd(goals.T @ np.vstack(self.points))
            u[:, -1] *= np.linalg.det(u @ vt @ turn)
            turn, shift = u @ vt, goals.mean(0)
        return Match(float(np.sqrt(np.square(distances).mean())) / self.radius, turn)


def turns_of(cases: Sequence[Case]) -> Array:
    """For each, the rotation that lays it like the others. None turns, unless that clearly helps the least alike."""
    names = max(map(set, cases), key=len)
    whole = spaced([case for case in cases if set(case) == names], TEMPLATE_CASES)
    united = [_united(list(case.values())) for case in whole]
    reference = Reference(whole[united.index(typical(united))])
    turns = np.tile(np.eye(united[0].points.shape[1]), (len(cases), 1, 1))
    rows = [row for row, case in enumerate(cases) if names & set(case)]
    errors = thread_map(lambda row: Alignment(reference, cases[row]).as_given(0).error, rows)
    if max(errors) - Alignment(reference, cases[rows[np.argmax(errors)]]).best().error < CLEAR_GAIN:
        return turns

    def turn(row: int) -> Array:
        alignment = Alignment(reference, cases[row])
        given, best = alignment.as_given(ROUNDS), alignment.best()
        return (best if best.error < LEAST_GAIN * given.error else given).turn

    found = np.array(thread_map(turn, rows))
    usual = found[np.einsum("aij,ij->a", found, found.sum(0)).argmax()]  # which keeps left and right, if most agree
    turns[rows] = usual.T @ found
    return turns


def turned(surface: Surface, turn: Array) -> Surface:
    return Surface(surface.points @ turn.T, surface.cells[:, :: int(np.sign(np.linalg.det(turn)))])


def _united(surfaces: Sequence[Surface]) -> Surface:
    firsts = np.cumsum([0, *(len(one.points) for one in surfaces)])
    cells = [one.cells + first for one, first in zip(surfaces, firsts, strict=False)]
    return Surface(np.vstack([one.points for one in surfaces]), np.vstack(cells))
