"""Synthetic short-axis MR slices of one heart: a clear cine slice and a faint late-enhancement one."""

import numpy as np

from modelgraph.demo.film import Film, Size, View
from modelgraph.demo.geometry import Move, arc, positioning, warp

SIZE = (192, 192)
_FIELD = (144, 144)
# From the upper insertion of the right ventricle: 8 points across the septum, then 16 round the free wall.
_ANGLES = np.r_[np.linspace(240, 120, 8, endpoint=False), np.linspace(120, -120, 16, endpoint=False)]
# How much brighter than muscle blood and scar are, and the noise.
_CONTRASTS = {"cine": (0.75, 0.0, 0.02), "lge": (0.13, 0.3, 0.07)}


def phantom(random: np.random.Generator, size: Size = SIZE) -> dict[str, View]:
    """In each source: endocardium 0..23, epicardium 24..47, free wall of the right ventricle 48..63."""
    lying, own = positioning(random, 8, 20, 0.12), warp(random, 1.6, 22)
    inner, wall, bulge = random.normal((21, 8, 24), (1.8, 0.9, 2.5))
    endo, epi = arc((12, 0), inner, _ANGLES), arc((12, 0), inner + wall, _ANGLES)
    turn = np.linspace(0, np.pi, 16)
    right = epi[0] + np.c_[-(bulge + 15) * np.sin(turn) ** 0.8, (epi[8, 1] - epi[0, 1]) * (1 - np.cos(turn)) / 2]
    scar = arc((12, 0), inner + 0.3 * wall, random.uniform(0, 360) + np.linspace(0, random.uniform(40, 120), 6))

    def breath() -> Move:
        """The two scans are taken in different breath holds, so they line up only roughly."""
        moved, changed = positioning(random, 4, 2, 0.02), warp(random, 0.4, 20)
        return lambda shape: moved(lying(changed(own(shape))))

    views = {}
    films = {source: Film(size, _FIELD, breath(), random) for source in _CONTRASTS}
    for source, film in films.items():
        blood, enhancement, noise = _CONTRASTS[source]
        film.shade(arc((0, 0), 200), 0.3)
        film.shade(arc((62, -22), (20, 50)), -0.22, 2)  # lung
        film.shade(arc((-25, 62), (60, 24)), 0.14, 2)  # liver
        film.line(arc((-5, 5), 64, range(150, 320, 20)), 0.5, 9)  # fat on the chest wall
        film.shade(epi, -0.12, 0.6)
        film.shade(endo, blood, 0.6)
        film.shade(np.vstack([right, epi[7:0:-1]]), 0.7 * blood, 0.6)
        for angle in (-40, 50):  # papillary muscles
            film.shade(arc(arc((12, 0), 0.68 * inner, [angle]), 3.2), -0.8 * blood, 0.6)
        film.line(scar, enhancement, 0.6 * wall)
        views[source] = film.expose(np.vstack([endo, epi, right]), noise)
    return views
