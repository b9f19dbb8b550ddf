"""Filling a small training set up with smoothly warped and faded copies of its cases."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from modelgraph.arrays import Array, frozen
from modelgraph.data.dataset import Dataset, Labelled
from modelgraph.detection.degradation import faded
from modelgraph.io.image import Image, transformed
from modelgraph.kernels.warping import warp
from modelgraph.model.model import file_patterns
from modelgraph.parallel.threads import thread_map
from modelgraph.shape.pose import radius
from modelgraph.spec import Graph

FILLED_TO = {2: 30, 3: 12}  # cases, by dimension. More copies of volumes gain nothing.
MOST_PIXELS = 150_000_000  # in all the copies
WARP_SIZE = 0.08  # of the anatomy's radius: a displacement's standard deviation, over the root of the count of cases
WARP_WIDTH = 0.6  # of that radius: the distance over which it is smooth
WAVES = 64  # random Fourier features in a displacement field
LATTICE = {2: 65, 3: 25}  # points along each side of an image, between which the field is linear
FADING = 0.5  # the strength of a copy's change of tone and its blotches, against a degraded one's

Field = Callable[[Array], Array]
"""From points in the world to their displacements."""


def with_warped_copies(graph: Graph, dataset: Dataset) -> tuple[Dataset, dict[str, str]]:
    """Also gives each copy's original. A node that reads files of its own has none for a copy."""
    cases = dataset.cases
    pixels = sum(one.image.pixels.size for data in dataset.sources.values() for one in data.cases.values() if one.image)
    if not pixels or file_patterns(graph):
        return dataset, {}
    dimension = max(
        one.image.dimension for data in dataset.sources.values() for one in data.cases.values() if one.image
    )
    each = min(FILLED_TO[dimension] // len(cases) - 1, max(MOST_PIXELS // pixels, 4 // len(cases)))
    originals = {f"{case} (copy {number})": case for number in range(each) for case in cases}

    def copy(item: tuple[int, str]) -> dict[str, Labelled]:
        random = np.random.default_rng([graph.seed, item[0]])
        own = {name: data.cases[item[1]] for name, data in dataset.sources.items() if item[1] in data.cases}
        fields = {
            graph.frame_of(name): _random_field(one, WARP_SIZE / len(cases) ** 0.5, random) for name, one in own.items()
        }
        return {name: _warped(one, fields[graph.frame_of(name)], random) for name, one in own.items()}

    copies = dict(zip(originals, thread_map(copy, enumerate(originals.values())), strict=True))
    sources = {
        name: replace(data, cases={**data.cases, **{case: own[name] for case, own in copies.items() if name in own}})
        for name, data in dataset.sources.items()
    }
    excluded = {name: dataset.excluded[case] for name, case in originals.items() if case in dataset.excluded}
    return replace(dataset, sources=sources, excluded={**dataset.excluded, **excluded}), originals


def _random_field(one: Labelled, share: float, random: np.random.Generator) -> Field:
    """A sample of a Gaussian process, by random Fourier features (Rahimi and Recht, 2007)."""
    assert one.points is not None
    known = one.points[~np.isnan(one.points[:, 0])]
    size = max(radius(known), 0.05 * np.ptp(one.image.bounds, axis=0).min() if one.image else 1e-9)
    frequencies = random.normal(0, 1 / (WARP_WIDTH * size), (known.shape[1], WAVES))
    phases, amplitudes = random.uniform(0, 2 * np.pi, WAVES), random.normal(size=(WAVES, known.shape[1]))
    return lambda points: np.cos(points @ frequencies + phases) @ amplitudes * (share * size * np.sqrt(2 / WAVES))


def _warped(one: Labelled, field: Field, random: np.random.Generator) -> Labelled:
    """The copy shows at x what the original shows at x + field(x)."""
    assert one.points is not None
    points = one.points
    for _ in range(10):
        points = one.points - field(points)
    image = one.image and faded(_warped_image(one.image, field), points[~np.isnan(points[:, 0])], random, FADING)
    return Labelled(points, image)


def _warped_image(image: Image, field: Field) -> Image:
    dimension, sides = image.dimension, image.pixels.shape
    axes = np.meshgrid(*(np.linspace(0, side - 1, LATTICE[dimension]) for side in sides), indexing="ij")
    moves = field(transformed(image.affine, np.stack(axes[::-1], -1))) @ image.to_index[:-1, :-1].T
    lattice = np.zeros((3, *(1,) * (3 - dimension), *moves.shape[:-1]))
    lattice[:dimension] = np.moveaxis(moves, -1, 0).reshape(lattice[:dimension].shape)
    pixels = image.pixels.astype(np.float32, order="C").reshape(-1, *sides[-2:])
    warp(frozen(pixels), lattice, np.empty((3, LATTICE[dimension])), out := np.empty(pixels.shape, np.float32))
    return replace(image, pixels=out.reshape(sides))
