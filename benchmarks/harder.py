"""Errors, coverage and reviews on harder copies of a 2D test set. The graph must have one source."""

import argparse
from pathlib import Path

import numpy as np
from scipy import ndimage

import modelgraph
from modelgraph.cli.terminal import print_table
from modelgraph.data.loading import load_dataset
from modelgraph.io.cases import read_case_list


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


KINDS = {
    "clean": lambda pixels, points, _: (pixels, points),
    "black square": lambda pixels, *rest: covered(pixels, *rest, pixels.min()),
    "white square": lambda pixels, *rest: covered(pixels, *rest, pixels.max()),
    "moved": moved,
    "padded": padded,
    "mirrored": lambda pixels, *_: (pixels[:, ::-1], None),
    "upside down": lambda pixels, *_: (pixels[::-1], None),
    "inverted": lambda pixels, *_: (pixels.max() - pixels, None),
    "noise": lambda pixels, _, random: (random.permutation(pixels.ravel()).reshape(pixels.shape), None),
    "blank": lambda pixels, *_: (0 * pixels, None),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graph")
    parser.add_argument("--root")
    parser.add_argument("--train", type=Path, required=True)
    parser.add_argument("--test", type=Path, required=True)
    given = parser.parse_args()
    graph = modelgraph.load_graph(given.graph, root=given.root)
    model = modelgraph.train(graph, read_case_list(given.train))
    ((source, data),) = load_dataset(graph, read_case_list(given.test)).sources.items()
    rows = []
    for kind, change in KINDS.items():
        random, errors, covers, reviews = np.random.default_rng(0), [], [], []
        for one in data.cases.values():
            pixels, truth = change(one.image.pixels, one.image.to_user(one.points), random)
            result = model.fit(pixels, spacing=one.image.spacing if one.image.spacing_from else None)
            reviews.append(result.status == "review")
            if truth is not None:
                errors.append(np.linalg.norm(result.landmarks - truth, axis=1))
                covers.append(errors[-1] <= result.sources[source].radius95)
        scored = [f"{np.nanmean(errors):.2f}", f"{np.mean(covers):.1%}"] if errors else ["-", "-"]
        rows.append([kind, *scored, f"{np.mean(reviews):.0%}"])
    print_table(["images", "error, px", "in radius95", "review"], rows)


if __name__ == "__main__":
    main()
