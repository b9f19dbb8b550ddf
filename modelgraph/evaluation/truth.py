"""The measures of a test case's labels."""

from collections.abc import Mapping

import numpy as np

from modelgraph.arrays import Array
from modelgraph.data.dataset import Labelled
from modelgraph.data.mask_files import placed_mask
from modelgraph.io.image import Image
from modelgraph.model import Model
from modelgraph.model.masks import cells_of
from modelgraph.shape.correspondence.registration import Template, balanced
from modelgraph.shape.correspondence.remeshing import boundary, without_strays
from modelgraph.shape.correspondence.templates import corresponding
from modelgraph.shape.rasterising import Region, region_of
from modelgraph.shape.surfaces import Surface
from modelgraph.spec.functions import steps_of

_SIZES = {2: "area", 3: "volume"}


def true_measures(model: Model, labels: Mapping[str, Labelled], units: Mapping[str, str]) -> dict[str, float]:
    """NaN where a landmark that it reads has no label. The fit plays no part.

    A mask's area or volume is counted in pixels. For other measures, the model's mean shape is registered to the mask.
    """
    if not model.measures.names:
        return {}
    points = {name: one.points for name, one in labels.items() if one.points is not None}
    sizes: dict[tuple[str, str], float] = {}
    steps = steps_of(list(model.measures.program.columns.values()))
    for source in labels.keys() - points.keys():
        mask = placed_mask(labels[source])
        size, pixel = _SIZES[mask.dimension], abs(np.linalg.det(mask.affine))
        regions = {n: region_of(mask, model.graph.generic[n].label or ()) for n in model.parts.nodes_of(source)}
        regions = {name: region for name, region in regions.items() if region.size}
        sizes |= {(size, name): pixel * region.size for name, region in regions.items()}
        read = (one for step in steps if step.operation != size for one in step.operands)
        needed = any(one.operation == "landmarks" and one.data.source == source for one in read)
        points[source] = _registered(model, source, regions if needed else {}, mask)
    return model.measures.exact(points, units, sizes)


def _registered(model: Model, source: str, regions: Mapping[str, Region], mask: Image) -> Array:
    """The source's points, on these regions of its mask."""
    mean, templates, surfaces = model.parts.sources[source].mean, {}, {}
    for name, region in regions.items():
        anatomy = model.parts.nodes[name].anatomy
        if (cells := cells_of(anatomy)) is not None:
            templates[name] = Template(Surface(mean[anatomy.indices], cells))
            surfaces[name] = without_strays(boundary(region, mask.affine), templates[name].surface)
    points = np.full(mean.shape, np.nan)
    for name, fit in corresponding(templates, surfaces).items() if surfaces else ():
        points[model.parts.nodes[name].anatomy.indices] = balanced(fit, surfaces[name]).points
    return points
