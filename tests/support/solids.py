"""Small synthetic label images: two touching solids in 3D, and a disc in a ring with a neighbour in 2D."""

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.spatial.transform import Rotation

from modelgraph.io.image import Image, transformed


def graph(labels, suffix, **settings):
    nodes = {name: {"kind": "generic", "label": label} for name, label in labels.items()}
    nodes["layout"] = {"kind": "connecting", "connects": list(labels)}
    nodes["all"] = {"kind": "supervising", "children": [*labels, "layout"]}
    source = {"images": "images/{case}" + suffix, "masks": "masks/{case}" + suffix}
    defaults = {"generic": {"appearance": {"model": "regression", "starts": 300, "scales": 2}, **settings}}
    return {"name": "solids", "sources": {"scan": source}, "defaults": defaults, "nodes": nodes}


def world(shape, affine):
    return transformed(affine, np.moveaxis(np.indices(shape)[::-1], 0, -1).astype(float))


def shaded(labels, random):
    greys = np.array([40.0, 200, 120, 160, 0, 0, 0, 120])[labels]
    return (gaussian_filter(greys, 0.6) + random.normal(0, 4, labels.shape)).clip(0, 255).astype(np.uint8)


def volume(seed, shape=(22, 40, 36)):
    """An egg with a bump, cut across into labels 1 and 7, on anisotropic voxels. Gives the image and its mask."""
    random, affine = np.random.default_rng(seed), np.diag([1, 1, 1.5, 1.0])
    affine[:3, 3] = [100, -40, 20] - np.array(shape[::-1]) * [0.5, 0.5, 0.75]
    local = world(shape, affine) - [100, -40, 20] - random.normal(0, 1.5, 3)
    local = local @ Rotation.from_rotvec(random.normal(0, 0.08, 3)).as_matrix()
    local /= np.array([8, 13, 6.5]) * np.exp(random.normal(0, 0.07, 3))
    inside = (np.linalg.norm(local, axis=-1) < 1) | (np.linalg.norm(local - [0.6, 0.4, 0.4], axis=-1) < 0.5)
    labels = (inside * np.where(local[..., 1] > 0, 1, 7)).astype(np.uint8)
    return Image(shaded(labels, random), affine, "test"), Image(labels, affine, "test")


def heart(seed, turn=None):
    """A disc (1) in a ring (2) with a crescent (3) beside it. Gives the pixels and their labels."""
    random = np.random.default_rng(seed)
    turn = random.normal(0, 0.1) if turn is None else turn
    local = (world((96, 96), np.eye(3)) - 48 - random.normal(0, 2, 2)) @ [1, 1j] * np.exp(-1j * turn)
    inner, wall = 13 + random.normal(0, 1), 6 + random.normal(0, 0.6)
    labels = np.select([abs(local) < inner, abs(local) < inner + wall, abs(local + 17) < 16], [1, 2, 3]).astype(
        np.uint8
    )
    return shaded(labels, random), labels


def restored(image, order, flips):
    """The same voxels in the same places, stored along other axes."""
    change = np.eye(4)[:, [*order, 3]]
    pixels = image.pixels.T.transpose(order)
    for axis in flips:
        flip = np.eye(4)
        flip[axis, axis], flip[axis, 3] = -1, pixels.shape[axis] - 1
        pixels, change = np.flip(pixels, axis), change @ flip
    return Image(np.ascontiguousarray(pixels.T), image.affine @ change, image.spacing_from)


def overlap(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())
