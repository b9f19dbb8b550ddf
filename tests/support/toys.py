"""Small synthetic images of three blobs that move together, which train in about a second."""

import numpy as np
import yaml
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter

SIZE = 128
POINTS = 8  # on each blob
BLOBS = {"left": ((-26, -12), (13, 20), 190), "right": ((24, -16), (15, 11), 140), "base": ((4, 26), (22, 9), 230)}


def graph(**changes):
    nodes = {name: {"kind": "generic", "landmarks": f"{8 * i}..{8 * i + 7}"} for i, name in enumerate(BLOBS)}
    nodes["layout"] = {"kind": "connecting", "connects": list(BLOBS)}
    nodes["all"] = {"kind": "supervising", "children": [*BLOBS, "layout"]}
    source = {"images": "images/{case}.png", "landmarks": "landmarks/{case}.pts", "spacing": 0.5}
    defaults = {"generic": {"outline": "closed", "appearance": {"model": "regression", "starts": 600}}}
    return {"name": "toys", "sources": {"xray": source}, "defaults": defaults, "nodes": nodes} | changes


def shape(random):
    angles = np.arange(POINTS) * 2 * np.pi / POINTS
    spread, swell = random.normal(0, 0.06, 2)
    blobs = []
    for centre, radii, _ in BLOBS.values():
        bumps = 1 + swell + 0.18 * np.cos(3 * angles) + random.normal(0, 0.05) * np.sin(2 * angles)
        outline = np.c_[np.cos(angles), np.sin(angles)] * radii * bumps[:, None]
        blobs.append(outline + np.multiply(centre, 1 + spread) + random.normal(0, 0.8, 2))
    turn, zoom = random.normal(0, 0.06), np.exp(random.normal(0, 0.04))
    rotation = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]])
    return zoom * np.vstack(blobs) @ rotation + SIZE / 2 + random.normal(0, 3, 2)


def picture(points, random):
    canvas = Image.new("L", (4 * SIZE, 4 * SIZE), 60)
    for outline, (_, _, grey) in zip(points.reshape(-1, POINTS, 2), BLOBS.values(), strict=True):
        ImageDraw.Draw(canvas).polygon([tuple(point) for point in 4 * outline + 1.5], grey)
    pixels = gaussian_filter(np.asarray(canvas.reduce(4), float), 0.6) + random.normal(0, 4, (SIZE, SIZE))
    return pixels.clip(0, 255).astype(np.uint8)


def cases(count, seed=0):
    """Images and their landmarks."""
    random = np.random.default_rng(seed)
    shapes = [shape(random) for _ in range(count)]
    return [picture(points, random) for points in shapes], shapes


def write_pts(path, points):
    rows = "\n".join(" ".join(f"{value:.4f}" for value in point) for point in points)
    path.write_text(f"version: 1\nn_points: {len(points)}\n{{\n{rows}\n}}\n")


def write(folder, train=24, test=6):
    names = [f"c{i:02}" for i in range(train + test)]
    for kind in ("images", "landmarks"):
        (folder / kind).mkdir(parents=True)
    for name, image, points in zip(names, *cases(len(names)), strict=True):
        Image.fromarray(image).save(folder / "images" / f"{name}.png")
        write_pts(folder / "landmarks" / f"{name}.pts", points)
    (folder / "train.txt").write_text("\n".join(names[:train]))
    (folder / "test.txt").write_text("\n".join(names[train:]))
    (folder / "graph.yaml").write_text(yaml.safe_dump(graph(), sort_keys=False))
    return folder


def error(found, truth):
    return np.linalg.norm(found - truth, axis=-1).mean()
