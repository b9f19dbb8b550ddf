"""What a fit is given of a calibrated view: its camera, and perhaps an outline."""

from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from modelgraph.arrays import Array
from modelgraph.errors import InputError
from modelgraph.io.image_files import image_from, is_image
from modelgraph.io.landmarks import read_landmarks
from modelgraph.io.table import read_table
from modelgraph.io.text import reading

OUTLINE_SUFFIXES = (
    ".csv",
    ".tsv",
    ".pts",
    ".roi",
    ".npy",
)  # that are taken from a folder, besides masks. A camera is .txt.
OUTLINE_POINTS = 300
FEWEST_POINTS = 8
MOST_DETOUR = 3  # an outline's length over that of its convex hull, beyond which its points are in no order
MOST_GREY = 0.25  # of a mask's pixels that lie between its two values, as on a soft edge


class BehindCamera(InputError):
    """Only a fit can tell, and only its caller knows the camera's file."""

    def __init__(self, view: str) -> None:
        self.view = view
        super().__init__(
            f'the anatomy is behind the camera of "{view}". Its third row must give a depth above 0: '
            "check its place, or change the whole matrix's sign."
        )


class Outline(NamedTuple):
    """A closed silhouette, in pixels."""

    points: Array
    normals: Array
    """Outward, of unit length."""
    given: int
    """How many points it was given by."""

    @classmethod
    def through(cls, points: Array) -> "Outline":
        """Evenly spaced along a periodic spline through points in order."""
        from scipy.interpolate import CubicSpline

        points = points[(points != np.roll(points, 1, 0)).any(1)]
        loop = np.vstack([points, points[:1]])
        along = np.append(0, np.linalg.norm(np.diff(loop, axis=0), axis=1).cumsum())
        curve, places = CubicSpline(along, loop, bc_type="periodic"), np.linspace(0, along[-1], OUTLINE_POINTS + 1)[1:]
        spaced = curve(places)
        normals = (np.roll(spaced, -1, 0) - np.roll(spaced, 1, 0))[:, ::-1] * [1, -1]
        normals *= np.sign(np.vdot(spaced, normals)) / (np.linalg.norm(normals, axis=1, keepdims=True) + 1e-30)
        return cls(spaced, normals, len(points))


def outline_from(given: Any) -> Outline:
    """From a path or an array: rows of x and y in order, or a mask."""
    from scipy.spatial import ConvexHull

    if isinstance(given, Outline):
        return given
    name = given if isinstance(given, str | PathLike) else "the outline"
    if name is given and Path(given).suffix.lower() == ".npy":  # which may hold either
        with reading(Path(given), "NumPy"):
            given = np.load(given)
    if is_image(Path(given)) if name is given else np.shape(given)[1:] != (2,):
        points = _traced(image_from(given, 2, labels=True).pixels, name)
    else:
        points = read_landmarks(Path(given), 2).points if name is given else np.asarray(given, float)
    points = points[~np.isnan(points).all(1)]
    if points.shape[1] != 2 or not np.isfinite(points).all() or len(np.unique(points, axis=0)) < FEWEST_POINTS:
        raise InputError(f"{name}: an outline needs {FEWEST_POINTS} rows or more, each with a number for x and for y.")
    if np.linalg.matrix_rank(points - points.mean(0)) < 2:
        raise InputError(f"{name}: its points lie on one line, so they are no outline.")
    if np.linalg.norm(points - np.roll(points, 1, 0), axis=1).sum() > MOST_DETOUR * ConvexHull(points).area:
        raise InputError(f"{name}: its points are not in order round the outline.")
    return Outline.through(points)


def _traced(pixels: Array, name: object) -> Array:
    from skimage.measure import find_contours

    if pixels.ndim != 2 or not 0 < np.count_nonzero(pixels) < pixels.size:
        raise InputError(
            f"{name}: a mask must be 2D, with 0 round the structure. For an image, the view needs `images`."
        )
    inside = pixels > pixels.max() / 2
    if (pixels[pixels > pixels.max() / 10] < 0.9 * pixels.max()).mean() > MOST_GREY:
        raise InputError(f"{name}: has several values, but a mask shows one structure, with 0 round it.")
    if inside[[0, -1]].any() or inside[:, [0, -1]].any():
        raise InputError(f"{name}: the mask reaches the picture's edge, but an outline must be of the whole structure.")
    return max(find_contours(inside), key=len)[:, ::-1]


def camera_from(given: Any) -> Array:
    """From a path or an array: the 3×4 matrix from mm to pixels."""
    name = given if isinstance(given, str | PathLike) else "the camera"
    if name is given:
        table = read_table(Path(given), lambda _: False)
        if not table.rows:
            raise InputError(f"{name}: is empty, but a camera is a 3×4 matrix.")
        given = table.numbers(list(range(table.width)))
    if (camera := np.asarray(given, float)).shape != (3, 4):
        raise InputError(
            f"{name}: a camera is a 3×4 matrix of numbers, but this is {'×'.join(map(str, camera.shape))}."
        )
    if not np.isfinite(camera).all():
        raise InputError(f"{name}: a camera needs 12 numbers, but one is missing or infinite.")
    if np.linalg.matrix_rank(camera) < 3 or np.linalg.matrix_rank(camera[:2, :3]) < 2:
        raise InputError(f"{name}: is no camera, as the matrix projects everything onto one line.")
    return camera
