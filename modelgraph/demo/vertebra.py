"""A vertebra seen from the front, for the spine and the pelvis."""

from modelgraph.arrays import Array
from modelgraph.demo.film import Film
from modelgraph.demo.geometry import Move, arc, points, symmetric

# In half widths and half heights of the body.
_BODY = symmetric(points("0,-.92 .6,-.95 .92,-1.02 1,-1 .99,-.85 .87,0 .99,.85 1,1 .92,1.02 .6,.95 0,.92"))
_ARCH = symmetric(points("0,-.2 .35,-.5 .62,-1.35 .85,-1.1 .62,.1 .68,1.3 .48,1.6 .25,.9 0,.7"))
_PROCESS = points(".75,-.65 1.2,-.6 1.7,-.65 1.82,-.35 1.6,-.08 1.15,-.05 .75,0")
_CORNERS = points("-1,-1 1,-1 -1,1 1,1")


def draw_vertebra(film: Film, place: Move, density: float) -> Array:
    """Gives the body's corners as displayed: upper left, upper right, lower left, lower right."""
    film.bone(place(_BODY), density, 0.9 * density)
    film.bone(place(_ARCH), 0.35 * density, 0.3 * density)
    film.bone(place(arc((0, 0.6), (0.13, 0.6))), 0.1 * density, density)
    for side in (-1, 1):
        film.bone(place(_PROCESS * (side, 1)), 0.3 * density, 0.2 * density)
        film.line(place(arc((0.6 * side, -0.35), (0.18, 0.42))), 0.6 * density, 1.5, closed=True)
    return place(_CORNERS)
