"""Slicer's segmentations (.seg.nrrd), which name their segments and keep those that overlap in further layers."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from itertools import count
from typing import Any

import numpy as np

from modelgraph.arrays import Array
from modelgraph.errors import InputError
from modelgraph.io.image import Image


@dataclass(frozen=True, eq=False)
class Segmentation(Image):
    """A mask in which each segment has a value of its own. Where segments overlap, `pixels` has the first."""

    values: tuple[int, ...] = ()
    names: Mapping[int, str] = field(default_factory=dict)
    """By value, of the segments that were given one."""
    overlaps: tuple[Array, ...] = ()
    """The layers after the first."""


def layers_of(mask: Image) -> tuple[Array, ...]:
    return (mask.pixels, *mask.overlaps) if isinstance(mask, Segmentation) else (mask.pixels,)


def with_layers(mask: Image, change: Callable[[Array], Array]) -> Image:
    pixels, *overlaps = map(change, layers_of(mask))
    if isinstance(mask, Segmentation):
        return replace(mask, pixels=pixels, overlaps=tuple(overlaps))
    return replace(mask, pixels=pixels)


def revalued(layer: Array, values: Mapping[int, int]) -> Array:
    """Values that are not listed become background."""
    changed = np.zeros(layer.shape, np.min_scalar_type(max(values.values(), default=0)))
    for old, new in values.items():
        changed[layer == old] = new
    return changed


def with_segments(image: Image, layers: Array, header: Mapping[str, str]) -> Image:
    """A segment keeps its value unless an earlier layer has that too. It then takes the first that is free."""
    segments = []
    for number in sorted({int(found[1]) for key in header if (found := re.match(r"Segment(\d+)_", key))}):
        # Before Slicer 4.11 each segment had a layer of its own, and said neither.
        layer = int(header.get(f"Segment{number}_Layer", number if len(layers) > 1 else 0))
        value = int(header.get(f"Segment{number}_LabelValue", 1))
        if layer not in range(len(layers)) or value < 1:
            raise InputError(f"its segment {number} has the value {value} in layer {layer}, which cannot be.")
        segments.append((layer, value, header.get(f"Segment{number}_Name", "").strip()))
    if not segments:
        return image
    stored = {value for _, value, _ in segments}
    free = (value for value in count(1) if value not in stored)
    names: dict[int, str] = {}
    values: list[dict[int, int]] = [{} for _ in layers]
    for layer, value, name in sorted(segments, key=lambda segment: segment[0]):
        values[layer][value] = next(free) if value in names else value
        names[values[layer][value]] = name
    pixels, *overlaps = (
        revalued(one.reshape(image.pixels.shape), own) for one, own in zip(layers, values, strict=True)
    )
    for overlap in overlaps:
        pixels = np.where(pixels, pixels, overlap)
    given = {value: name for value, name in names.items() if not re.fullmatch(r"(Segment[_ ]\d+)?", name)}
    place: dict[str, Any] = {one.name: getattr(image, one.name) for one in fields(image)} | {"pixels": pixels}
    return Segmentation(**place, values=tuple(names), names=given, overlaps=tuple(overlaps))
