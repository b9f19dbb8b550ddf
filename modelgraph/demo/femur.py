"""A synthetic right femur as a surface, and two calibrated radiographs of it."""

from functools import cache

import numpy as np
from PIL import Image, ImageDraw
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from scipy.special import expit, logsumexp
from skimage.measure import find_contours, marching_cubes

from modelgraph.arrays import Array
from modelgraph.demo.film import Film, Size, Solid, View
from modelgraph.demo.geometry import arc, warp
from modelgraph.shape.anatomy import Anatomy
from modelgraph.shape.silhouettes import projected, silhouette
from modelgraph.shape.surfaces import Surface

SIZE = (256, 640)
OUTLINE_POINTS = 120
_FIELD = (256, 640)
_TO_BONE, _TO_FILM = 1000, 1150  # mm from the tube
_VIEWS = {"ap": 0, "lateral": 90}  # degrees round the shaft
_GRID = 7.0  # mm between vertices
_HEAD = np.array([-44.0, 10, 190])
# Tapered rods in RAS mm, as x, y, z and the radius at each end.
_RODS = [
    [(*_HEAD, 23), (-43, 10, 189, 23)],
    [(*_HEAD, 13), (0, 0, 152, 18)],  # neck
    [(12, -4, 178, 14), (3, 0, 140, 20)],  # greater trochanter
    [(-16, -13, 130, 7), (-2, -2, 132, 10)],  # lesser trochanter
    [(0, 0, 140, 16), (0, 8, 10, 13)],
    [(0, 8, 10, 13), (0, 3, -120, 15)],
    [(0, 3, -120, 15), (0, 0, -172, 24)],
    [(-20, 6, -190, 17), (-24, -20, -192, 18)],  # medial condyle
    [(18, 12, -184, 18), (22, -18, -186, 17)],  # lateral condyle
]


@cache
def _template() -> Surface:
    """The smooth union of the rods."""
    low = np.array([-80, -55, -225])
    grid = low + _GRID * np.moveaxis(np.indices((20, 15, 66)), 0, -1)
    depths = []
    for start, end in np.array(_RODS, float):
        along = end - start
        nearest = start + ((grid - start[:3]) @ along[:3] / (along[:3] @ along[:3])).clip(0, 1)[..., None] * along
        depths.append(nearest[..., 3] - np.linalg.norm(grid - nearest[..., :3], axis=-1))
    points, faces = marching_cubes(2.5 * logsumexp(np.array(depths) / 2.5, 0), 0, allow_degenerate=False)[:2]
    return Surface(low + _GRID * points.astype(float), faces.astype(np.int64)).outward()


def bone(random: np.random.Generator) -> Solid:
    """All have the same triangles, and their vertices correspond."""
    points = _template().points.copy()
    neck, twist, bow, girth, length = random.normal(0, (0.08, 0.1, 3, 0.05, 0.04))
    base, in_neck = np.array([0, 0, 152]), expit((points[:, 2:] - 140) / 10) * expit(-(points[:, :1] + 10) / 7)
    points = base + Rotation.from_rotvec(in_neck * [0, neck, 0]).apply(points - base)
    points = Rotation.from_rotvec(points[:, 2:] / 400 * [0, 0, twist]).apply(points)
    points[:, 1] += bow * np.cos(points[:, 2] / 130)
    for plane in ([0, 2], [1, 2]):
        points[:, plane] = warp(random, 0.7, 40)(points[:, plane])
    return Solid(points * np.exp([girth, girth, length]) * random.normal(1, 0.03), _template().cells)


def phantom(random: np.random.Generator, size: Size = SIZE) -> dict[str, View | Solid]:
    """A view's landmarks run round the silhouette from the top of the head."""
    upright = bone(random)
    lying = Rotation.from_rotvec(random.normal(0, (0.03, 0.03, 0.08)))
    solid = upright._replace(points=lying.apply(upright.points) + random.normal(0, 5, 3))
    turns = {name: turn + random.uniform(-4, 4) for name, turn in _VIEWS.items()}
    return {"ct": solid, **{name: _radiograph(solid, turn, size, random) for name, turn in turns.items()}}


def _radiograph(solid: Solid, degrees: float, size: Size, random: np.random.Generator) -> View:
    film = Film(size, _FIELD, lambda shape: shape, random)
    ahead = -np.array([np.sin(np.radians(degrees)), np.cos(np.radians(degrees)), 0])
    axes = np.array([np.cross([0, 0, -1], ahead), [0, 0, -1], ahead])
    onto_film = np.diag([_TO_FILM, _TO_FILM, 1]) @ np.c_[axes, [0, 0, _TO_BONE]]
    on_film, template = projected(onto_film, solid.points), _template().points
    exact = silhouette(solid.points, Anatomy("ct", np.arange(len(template)), faces=solid.faces), onto_film).points
    outline = _spaced(_in_order(exact, on_film[solid.faces]), on_film[template[:, 2].argmax()])
    ball = on_film[np.linalg.norm(template - _HEAD, axis=1) < 25].mean(0)

    film.flesh(arc((random.normal(0, 6), -110), (105, 480)), 0.3, 25)
    film.shade(arc(ball - (0, 22), (46, 34)), 0.1, 4)  # the hip bone
    film.shade(arc((outline[:, 0].mean(), outline[:, 1].max() + 50), (42, 44)), 0.2, 2)  # the tibia
    film.bone(outline, 0.22, 0.2)
    film.flesh(outline, 0.12, 8)
    to_pixels = np.array(
        [[1 / film.spacing, 0, (size[0] - 1) / 2], [0, 1 / film.spacing, (size[1] - 1) / 2], [0, 0, 1]]
    )
    return film.expose(outline, 0.025)._replace(camera=to_pixels @ onto_film)


def _in_order(points: Array, triangles: Array) -> Array:
    """Points on the edge of the triangles' shadow, in their order round it."""
    low, fineness = points.min(0) - 3, 2
    canvas = Image.new("1", tuple((fineness * (np.ptp(points, axis=0) + 6)).astype(int)))
    pen = ImageDraw.Draw(canvas)
    for triangle in (fineness * (triangles - low) + 0.5).reshape(-1, 6).tolist():
        pen.polygon(triangle, 1)
    edge = low + max(find_contours(np.asarray(canvas)), key=len)[:, ::-1] / fineness
    return points[np.argsort(KDTree(edge).query(points)[1], kind="stable")]


def _spaced(edge: Array, start: Array) -> Array:
    """Closer together at the bone's ends than on its shaft."""
    edge = np.roll(edge, -np.linalg.norm(edge - start, axis=1).argmin(), 0)
    edge = np.vstack([edge, edge[:1]])
    heights = (edge[1:, 1] - edge[:, 1].mean()) / np.ptp(edge[:, 1])
    along = np.append(0, (np.linalg.norm(np.diff(edge, axis=0), axis=1) * (1 + 12 * heights**2)).cumsum())
    places = np.linspace(0, along[-1], OUTLINE_POINTS, endpoint=False)
    return np.transpose([np.interp(places, along, axis) for axis in edge.T])
