"""Reading a case's mask, laying it on its image, and numbering all cases' segments alike."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from modelgraph.arrays import Array
from modelgraph.data.dataset import Labelled, SourceData
from modelgraph.errors import InputError, refuse
from modelgraph.io.geometry import plane_of
from modelgraph.io.image import Image, transformed
from modelgraph.io.image_files import image_from
from modelgraph.io.segments import Segmentation, revalued, with_layers
from modelgraph.io.table import heading
from modelgraph.io.volumes import in_unit_of
from modelgraph.model.inputs import Row, as_image
from modelgraph.spec import Graph, Source

_PLACE = ("affine", "spacing_from", "mirrored", "plane", "header")
_OURS = ("", "graph", "option", "covariates")  # spacings that no header gave
_ELSEWHERE = "the headers put its mask and its image in different places. Give the mask the image's."


def read_mask(given: Any, source: Source, case: str, image: Image | None, covariates: Row | None = None) -> Image:
    """From a path, an array, or a nibabel or SimpleITK image, in its image's world."""
    if image is None:
        mask = as_image(_as_viewed(image_from(given, labels=True)), source, case, None, covariates=covariates)
    else:
        mask = as_image(in_unit_of(image_from(given, image.dimension, labels=True), image), source, case, None)
    return placed_mask(Labelled(None, image, mask))


def _as_viewed(mask: Image) -> Image:
    """A slice with no image to lie on is turned as radiologists view one, so that its storage does not count."""
    if mask.dimension == 3 or not _has_place(mask):
        return mask
    axes = plane_of(mask)[:, :2] * [[1], [1], [-1]]  # to the left, the back and the feet
    nearest = np.abs(axes).argmax(0)
    across, down = np.where(axes[nearest, [0, 1]] < 0, -1, 1)
    order = [1, 0] if nearest[0] > nearest[1] else [0, 1]
    turned = with_layers(mask, lambda layer: layer[::down, ::across].transpose(order))
    return replace(turned, affine=np.diag([*mask.spacing[order], 1]), plane=None, header=None)


def masks_of(data: SourceData) -> dict[str, Image]:
    masks, faults = {}, []
    for case in sorted(data.cases):
        try:
            masks[case] = placed_mask(data.cases[case])
        except InputError as error:
            faults.append(f'case "{case}": {error}')
    refuse(faults)
    if len(examples := {mask.dimension: case for case, mask in masks.items()}) > 1:
        raise InputError(f'case "{examples[2]}": its mask is 2D, but that of case "{examples[3]}" is 3D.')
    return masks


def placed_mask(one: Labelled) -> Image:
    """A case's mask, in its image's world. A volume's mask may stay on a grid of its own."""
    mask, image = one.mask, one.image
    assert mask
    if mask.pixels.dtype.kind == "f" and any((plane != np.round(plane)).any() for plane in mask.pixels):
        raise InputError("its mask has values that are not whole numbers. Resample masks by nearest neighbour.")
    if image is None:
        return mask
    if mask.dimension == image.dimension == 2 and _has_place(mask) and mask.header is not image.header:
        mask = _on_pixels_of(image, mask)
    same_size = mask.pixels.shape == image.pixels.shape
    if mask.dimension == image.dimension == 3 and _has_place(mask) and not (same_size and _same_header(mask, image)):
        apart = (mask.bounds[0] >= image.bounds[1]).any() or (mask.bounds[1] <= image.bounds[0]).any()
        if apart or (same_size and np.abs(mask.bounds - image.bounds).max() > image.spacing.max() / 2):
            raise InputError(_ELSEWHERE)
        return mask
    if not same_size:
        sizes = ("×".join(map(str, own.pixels.shape[::-1])) for own in (mask, image))
        reversed_array = not mask.header and mask.pixels.shape == image.pixels.shape[::-1]
        hint = " An array's last axis is x, so transpose it." * reversed_array
        raise InputError("its mask is {} pixels, but its image is {}.".format(*sizes) + hint)
    return replace(mask, **{name: getattr(image, name) for name in _PLACE})


def _has_place(image: Image) -> bool:
    """Whether more than its pixels says where it lies. A bare array or a picture file does not."""
    if image.dimension == 3:
        return image.spacing_from not in _OURS
    return image.header is not None and image.header.kind != "picture"


def _same_header(mask: Image, image: Image) -> bool:
    """They then lie alike, whatever spacing the image has been given since."""
    first, second = (one.header.affine if one.header else None for one in (mask, image))
    return first is not None and second is not None and np.allclose(first, second, rtol=1e-6, atol=1e-6)


def _on_pixels_of(image: Image, mask: Image) -> Image:
    """A 2D mask that its header turns, flips or crops, on its image's grid."""
    ours, theirs = plane_of(image), plane_of(mask)
    to_mask = np.vstack([np.linalg.pinv(theirs[:, :2]) @ (ours - theirs * [0, 0, 1]), [0, 0, 1]])
    size, own_size = (np.array(one.pixels.shape[::-1]) for one in (image, mask))
    edges = transformed(to_mask, np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * size - 0.5) + 0.5
    low, high = edges.min(0), edges.max(0)
    if np.abs([low, high - own_size]).max() > 0.5:  # they do not cover the same area
        same_size, overlap = (size == own_size).all(), (low < own_size).all() and (high > 0).all()
        # An origin at zero is what a program writes that knows none.
        if not theirs[:, 2].any() or (same_size and not _has_place(image)):
            return mask
        if same_size or not overlap or np.linalg.matrix_rank(to_mask, 1e-3) < 3:
            raise InputError(_ELSEWHERE)
    return with_layers(mask, partial(_nearest, to_mask, image.pixels.shape))


def _nearest(to_mask: Array, shape: tuple[int, ...], layer: Array) -> Array:
    from scipy.ndimage import affine_transform

    return affine_transform(layer, to_mask[[1, 0, 2]][:, [1, 0, 2]], output_shape=shape, order=0, mode="grid-constant")


def in_one_numbering(graph: Graph, source: str, cases: Mapping[str, Labelled]) -> tuple[dict[str, Labelled], list[str]]:
    """Slicer numbers segments as they are drawn, so their names count for more than their values. Gives warnings too.

    A segment named as a node takes that node's label. Any other that most cases have takes its commonest value.
    """
    named = {
        case: {value: heading(name) for value, name in one.mask.names.items()}
        for case, one in cases.items()
        if isinstance(one.mask, Segmentation) and one.mask.names
    }
    labels = {
        heading(name): node.label[0]
        for name, node in graph.generic.items()
        if graph.source_of(node) == source and node.label and len(node.label) == 1
    }
    values = _usual_values(list(named.values()), labels)
    spare = 1 + max(label for node in graph.generic.values() for label in node.label or (0,))
    together = {frozenset(names.values()) for names in named.values()}
    owners, changed, warnings = {value: name for name, value in values.items()}, dict(cases), []
    for case, names in named.items():
        mask = cases[case].mask
        assert isinstance(mask, Segmentation)
        new = {value: values[name] for value, name in names.items() if name in values}
        free = (value for value in count(spare) if value not in {*owners, *mask.values})
        for value in sorted(set(mask.values) - new.keys()):
            name, owner = names.get(value), owners.get(value)
            is_other = value in new.values() or any({name, owner} <= one for one in together)
            new[value] = next(free) if owner and is_other else value
            if name and owner and not is_other:
                warnings.append(
                    f'case "{case}": its segment "{mask.names[value]}" has the value {value}, so it is taken for what '
                    f'other cases call "{owner}". Give each structure one name in all cases.'
                )
        if any(old != value for old, value in new.items()):
            mask = replace(mask, names={new[old]: name for old, name in mask.names.items()}, values=(*new.values(),))
            changed[case] = replace(cases[case], mask=with_layers(mask, partial(revalued, values=new)))
    return changed, warnings


def _usual_values(cases: list[dict[int, str]], labels: Mapping[str, int]) -> dict[str, int]:
    """By name. `labels` are the nodes' own."""
    having = Counter(name for names in cases for name in set(names.values()))
    values = {name: label for name, label in labels.items() if name in having}
    common = [name for name in having if 2 * having[name] > len(cases)]
    for (value, name), _ in Counter(pair for names in cases for pair in names.items()).most_common():
        if name in common and name not in values and value not in values.values():
            values[name] = value
    for name in common:  # one whose every value went to another takes the lowest that is left
        values.setdefault(name, next(value for value in count(1) if value not in values.values()))
    return values
