"""Errors, coverage and reviews on harder copies of a 2D test set. The graph must have one source."""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
from scipy import ndimage

import modelgraph
from modelgraph.cli.terminal import print_table
from modelgraph.data.loading import load_dataset
from modelgraph.io.cases import read_case_list
from modelgraph.uncertainty.calibration import LOST


def covered(pixels, points, random, shade):
    """A square a third of the image wide, on a landmark."""
    x, y = random.choice(points)
    rows, columns = np.indices(pixels.shape)
    return np.where(np.maximum(abs(columns - x), abs(rows - y)) < min(pixels.shape) / 6, shade, pixels), points


def moved(pixels, points, random):
    """By up to 10° and 8% of the image, at 0.8 to 1 of the size."""
    factor = random.uniform(0.8, 1) * np.exp(1j * np.radians(random.uniform(-10, 10)))
    forward = np.array([[factor.real, factor.imag], [-factor.imag, factor.real]])  # of (row, column)
    middle = np.array(pixels.shape) / 2
    target = middle * (1 + random.uniform(-0.16, 0.16, 2))
    back = np.linalg.inv(forward)
    warped = ndimage.affine_transform(pixels, back, middle - back @ target, order=1)
    return warped, ((points[:, ::-1] - middle) @ forward.T + target)[:, ::-1]


def padded(pixels, points, random):
    """Off-centre on a black canvas 1.5 times as large."""
    spare = np.array(pixels.shape) // 2
    before = random.integers(spare)
    return np.pad(pixels, np.c_[before, spare - before]), points + before[::-1]


def cut(pixels, points, random, top, bottom):
    """These shares of the anatomy's height are off the image."""
    low, height = points[:, 1].min(), np.ptp(points[:, 1])
    first, last = int(low + top * height) * bool(top), int(low + (1 - bottom) * height) if bottom else None
    return pixels[first:last], points - [0, first]


def turned(pixels, points, random):
    """By any angle, on a canvas that holds all of it."""
    angle = random.uniform(0, 2 * np.pi)
    out = ndimage.rotate(pixels, np.degrees(angle), order=1)
    middles = (np.array([pixels.shape, out.shape])[:, ::-1] - 1) / 2
    return out, (points - middles[0]) @ [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]] + middles[1]


KINDS = {
    "clean": lambda pixels, points, _: (pixels, points),
    "black square": lambda pixels, *rest: covered(pixels, *rest, pixels.min()),
    "white square": lambda pixels, *rest: covered(pixels, *rest, pixels.max()),
    "top 15% cut off": partial(cut, top=0.15, bottom=0),
    "bottom 25% cut off": partial(cut, top=0, bottom=0.25),
    "moved": moved,
    "padded": padded,
    "turned": turned,
    "mirrored": lambda pixels, points, _: (pixels[:, ::-1], points * [-1, 1] + [pixels.shape[1] - 1, 0]),
    "inverted": lambda pixels, points, _: (pixels.max() - pixels, points),
    "noise": lambda pixels, _, random: (random.permutation(pixels.ravel()).reshape(pixels.shape), None),
    "blank": lambda pixels, *_: (0 * pixels, None),
}


def scored(model, data, change):
    """Each case's landmark errors, which of them the radii cover, and whether it is for review."""
    random, errors, covers, reviews = np.random.default_rng(0), [], [], []
    for one in data.cases.values():
        pixels, truth = change(one.image.pixels, one.image.to_user(one.points), random)
        result = model.fit(pixels, spacing=one.image.spacing if one.image.spacing_from else None)
        (found,) = result.sources.values()
        errors.append(np.linalg.norm(found.landmarks - (np.nan if truth is None else truth), axis=1))
        covers.append(errors[-1] <= found.radius95)
        reviews.append(result.status == "review")
    return np.array(errors), np.array(covers), np.array(reviews)


def row(title, errors, covers, reviews, usual):
    if np.isnan(errors).all():
        return [title, "-", "-", f"{reviews.mean():.0%}", "-"]
    missed = ((np.nanmean(errors, 1) > LOST * usual) & ~reviews).sum()
    return [title, f"{np.nanmean(errors):.2f}", f"{covers.mean():.1%}", f"{reviews.mean():.0%}", str(missed)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graph")
    parser.add_argument("--root")
    parser.add_argument("--train", type=Path, required=True)
    parser.add_argument("--test", type=Path, required=True)
    parser.add_argument("--few", type=int, nargs="+", help="clean images only, from three training sets of each size")
    given = parser.parse_args()
    graph, names = modelgraph.load_graph(given.graph, root=given.root), read_case_list(given.train)
    (data,) = load_dataset(graph, read_case_list(given.test)).sources.values()
    rows = []
    for count in given.few or ():
        models = (modelgraph.train(graph, names[first : first + count]) for first in range(0, 3 * count, count))
        found = list(map(np.concatenate, zip(*(scored(model, data, KINDS["clean"]) for model in models), strict=True)))
        rows.append(row(f"from {count} cases", *found, np.nanmean(found[0])))
    if not given.few:
        model = modelgraph.train(graph, names)
        found = {kind: scored(model, data, change) for kind, change in KINDS.items()}
        rows = [row(kind, *own, np.nanmean(found["clean"][0])) for kind, own in found.items()]
    print_table(["images", "error, px", "in radius95", "review", "lost and ok"], rows)


if __name__ == "__main__":
    main()
