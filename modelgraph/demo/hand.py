"""Synthetic PA radiographs of a left hand with 28 landmarks. Lengths are mm from the middle of the wrist."""

import numpy as np

from modelgraph.arrays import Array
from modelgraph.demo.film import Film, Size, View
from modelgraph.demo.geometry import arc, points, positioning, symmetric, turned, warp

SIZE = (600, 750)
_FIELD = (216, 270)
# Each ray's base, its bones' directions (degrees clockwise from up) and lengths, and its half width. Thumb first.
_RAYS = [
    ((22, -9), (38, 30, 34), (44, 30, 22), 7.5),
    ((11, -18), (9, 9, 7, 6), (66, 40, 23, 17), 7),
    ((0, -18), (-1, -1, -1, -1), (63, 44, 27, 18), 7),
    ((-10, -17), (-9, -10, -9, -8), (56, 41, 26, 18), 6),
    ((-19, -14), (-19, -23, -21, -19), (52, 32, 18, 16), 5.8),
]
# Across in half widths, along in lengths.
_LONG_BONE = symmetric(points("0,-.04 .85,-.03 1,-.1 .62,-.28 .5,-.55 .62,-.76 .86,-.88 .62,-.97 0,-.98"))
_LAST_BONE = symmetric(points("0,-.06 .85,-.05 1,-.15 .5,-.38 .38,-.65 .6,-.82 .4,-.96 0,-1"))
_CARPALS = points("13,8 0,10 -13,6 -16,9 19,-4 10,-10 0,-6 -12,-8"), points("9,6 7,6 6,6 4,4 6,6 5,6 6,10 6,8")
_RADIUS = points("25,10 24,24 17,45 13,80 13,160 0,160 0,80 -2,45 -7,28 -6,19 4,19 15,16")
_ULNA = points("-25,14 -21,20 -10,21 -9,30 -13,45 -11,80 -10,160 -21,160 -22,80 -23,45 -25,28")


def _ray(film: Film, base: Array, directions: Array, lengths: Array, width: float) -> Array:
    """Gives the base, each joint and the tip."""
    joints = [base]
    for index, (direction, length) in enumerate(zip(directions, lengths, strict=True)):
        outline = _LAST_BONE if index == len(lengths) - 1 else _LONG_BONE
        half_width = width * (1 - 0.11 * index)
        film.bone(joints[-1] + turned(outline * (half_width, length), direction), 0.24, 0.26)
        joints.append(joints[-1] + turned(np.array([0, -length]), direction))
    axis = np.array(joints)
    across = turned(np.array([width + 3, 0]), directions[1]) * np.linspace(1.1, 0.75, len(axis) - 1)[:, None]
    tip = axis[-1] + turned(np.array([0, -6]), directions[-1])
    film.flesh(np.vstack([axis[1:] + across, tip, (axis[1:] - across)[::-1], axis[:2].mean(0)]), 0.17, 3)
    return axis


def phantom(random: np.random.Generator, size: Size = SIZE) -> dict[str, View]:
    """Landmarks: wrist 0..3, thumb 4..7, then five on each finger from the index on, from base to tip."""
    lying, own = positioning(random, 10, 8, 0.08), warp(random, 1.5, 40)
    film = Film(size, _FIELD, lambda shape: lying(own(shape) + np.array([-6, 70])), random)
    spread, build = random.normal(1, 0.13), random.normal(1, 0.02)
    rays = []
    for base, directions, lengths, width in _RAYS:
        bent = spread * np.array(directions) + random.normal(0, 1.3, len(directions)).cumsum()
        rays.append(_ray(film, np.array(base, float), bent, lengths * random.normal(build, 0.02, len(lengths)), width))
    knuckles = np.array([ray[1] for ray in rays]) + points("8,2 9,-12 0,-16 -3,-14 -11,-4")
    web = (rays[0][1] + rays[1][1]) / 2 + (-2, 6)
    arm = points("-38,-20 -31,20 -33,80 -36,170 30,170 28,80 31,25 38,-5")
    film.flesh(np.vstack([knuckles[0], web, knuckles[1:], arm]), 0.24, 7)
    for centre, radii in zip(*_CARPALS, strict=True):
        film.bone(warp(random, 0.6, 5)(arc(centre, radii)), 0.22, 0.14)
    for outline in (_RADIUS, _ULNA):
        film.bone(outline, 0.26, 0.22)
    return {"xray": film.expose(np.vstack([_RADIUS[[0, 9]], _ULNA[[2, 0]], *rays]), noise=0.012)}
