"""Curves through control points, and the ways that they move. Lengths are mm, x right and y down."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from modelgraph.arrays import Array

Move = Callable[[Array], Array]


def points(text: str) -> Array:
    """`x,y x,y …` as an array, which keeps a long outline on a line or two."""
    return np.array([pair.split(",") for pair in text.split()], float)


def spline(controls: Array, closed: bool = True, steps: int = 8) -> Array:
    """A Catmull-Rom curve. It passes through every control point, so a landmark lies exactly on the drawn edge."""
    padded = np.pad(controls, ((1, 2 if closed else 1), (0, 0)), "wrap" if closed else "edge")
    basis = np.array([[0, 2, 0, 0], [-1, 0, 1, 0], [2, -5, 4, -1], [-1, 3, -3, 1]]) / 2
    weights = np.vander(np.arange(steps) / steps, 4, increasing=True) @ basis
    spans = np.lib.stride_tricks.sliding_window_view(padded, 4, axis=0)
    curve = np.einsum("sk,ndk->nsd", weights, spans).reshape(-1, 2)
    return curve if closed else np.vstack([curve, controls[-1]])


def arc(centre: ArrayLike, radii: ArrayLike, degrees: ArrayLike = range(0, 360, 45)) -> Array:
    """Points on an ellipse, at angles that run clockwise as displayed from the x axis."""
    angles = np.radians(degrees)
    return np.asarray(centre) + np.c_[np.cos(angles), np.sin(angles)] * np.asarray(radii)


def turned(shape: Array, degrees: float, about: ArrayLike = (0, 0)) -> Array:
    """Clockwise as displayed."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return (shape - about) @ np.array([[cos, sin], [-sin, cos]]) + about


def symmetric(half: Array) -> Array:
    """A whole outline from the half that starts and ends on x = 0."""
    return np.vstack([half, half[-2:0:-1] * (-1, 1)])


def warp(random: np.random.Generator, amount: float, reach: float) -> Move:
    """A smooth random deformation that moves points by about `amount`, alike within `reach` of each other."""
    waves = 24
    frequencies, phases = random.normal(0, 1 / reach, (2, waves)), random.uniform(0, 2 * np.pi, waves)
    weights = random.normal(0, amount * np.sqrt(2 / waves), (waves, 2))
    return lambda shape: shape + np.cos(shape @ frequencies + phases) @ weights


def positioning(random: np.random.Generator, shift: float, degrees: float, zoom: float) -> Move:
    """How a patient lies on the table. The limits are hard, so that the anatomy stays on the film."""
    offset, angle, scale = (random.triangular(-1, 0, 1, n) * s for n, s in [(2, shift), (1, degrees), (1, zoom)])
    return lambda shape: turned(shape, angle[0]) * (1 + scale) + offset
