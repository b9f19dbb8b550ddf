"""Synthetic long bones in correspondence, with a head to one side and a knob, so that they have a handedness."""

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

BALL = trimesh.creation.icosphere(3)
FACES = np.array(BALL.faces)


def bone(random, own=None):
    """`own` draws what one side does not share with the other."""
    unit, (length, width, head, bend) = np.array(BALL.vertices), random.normal(size=4)
    bumps = [([0.5, 0, 0.85], 20 + 2 * head), ([0, 0.6, -0.8], 12)]
    bumps += [(random.normal(size=3), random.normal(0, 1.5)) for _ in range(8)]
    bumps += [(own.normal(size=3), own.normal(0, 0.2)) for _ in range(8 * (own is not None))]
    points = unit * [16 + width, 12 + width, 80 + 4 * length]
    for towards, height in bumps:
        points += unit * height * np.exp(7 * (unit @ towards / np.linalg.norm(towards) - 1))[:, None]
    points[:, 1] += (6 + bend) * unit[:, 2] ** 2
    return points


def posed(points, random):
    return Rotation.random(random_state=random).apply(points) + random.normal(0, 100, 3)


def mesh(points):
    return trimesh.Trimesh(points, FACES, process=False)


def cloud(points, count=800):
    return np.array(trimesh.sample.sample_surface(mesh(points), count, seed=0)[0])


def write(folder, shapes):
    folder.mkdir(parents=True)
    for number, points in enumerate(shapes):
        mesh(points).export(folder / f"b{number:02}.ply")


def view(points, degrees):
    """A camera that far round the long axis, and the outline of a drawing of every triangle."""
    from PIL import Image, ImageDraw
    from skimage.measure import find_contours

    along, first, second = np.linalg.svd(points - points.mean(0), full_matrices=False)[2]
    ahead = np.cos(np.radians(degrees)) * first + np.sin(np.radians(degrees)) * second
    turn = np.array([np.cross(along, ahead), along, ahead])
    camera = np.array([[2400, 0, 300], [0, 2400, 500], [0, 0, 1]]) @ np.c_[turn, [0, 0, 600] - turn @ points.mean(0)]
    seen = np.c_[points, np.ones(len(points))] @ camera.T
    canvas = Image.new("L", (600, 1000))
    for triangle in (seen[:, :2] / seen[:, 2:] + 0.5)[FACES]:
        ImageDraw.Draw(canvas).polygon(triangle.ravel().tolist(), 255)
    return camera, max(find_contours(np.array(canvas), 127), key=len)[::8, ::-1], np.array(canvas)
