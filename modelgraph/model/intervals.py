"""A fit's measures with their 95% intervals."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from modelgraph.arrays import Array
from modelgraph.model.measuring import Measures
from modelgraph.model.result import EVIDENCE, Measure
from modelgraph.solve.calibration import conformal


class Sampled(NamedTuple):
    """One source of a fit, in the world."""

    points: Array
    misses: Array
    """Those of the held-out cases, scaled to this fit's uncertainty."""
    grades: Array
    """Each landmark's place in EVIDENCE."""
    units: str
    scaled: bool
    """Whether its lengths can be trusted."""


def intervals(measures: Measures, sources: Mapping[str, Sampled]) -> dict[str, Measure]:
    """An interval is as wide as the held-out misses move the measure, so errors that go together count as such."""
    if not measures.names:
        return {}
    count = max(len(source.misses) for source in sources.values())
    values = measures(
        {
            name: np.vstack(
                [one.points[None], one.points - np.resize(np.nan_to_num(one.misses), (count, *one.points.shape))]
            )
            for name, one in sources.items()
        }
    )
    units, found = measures.units_in({name: source.units for name, source in sources.items()}), {}
    for name, (value, *others) in values.items():
        reads = measures.reads[name]
        grades = [
            sources[s].grades[indices].max() if s in sources else len(EVIDENCE) - 1 for s, indices in reads.items()
        ]
        evidence = EVIDENCE[max(grades, default=0)]
        if evidence == "predicted" or (measures.has_length[name] and not all(sources[s].scaled for s in reads)):
            value = np.nan
        shifts = np.abs(np.array(others) - value)
        # Too few cases cannot show a 95% bound, so Student's, to within 2%, takes over.
        few = (1.96 + 2.6 / count) * np.sqrt((shifts**2).mean() * (1 + 1 / count)) if count < 40 else 0
        reach = max(conformal(shifts), few)
        found[name] = Measure(float(value), float(value - reach), float(value + reach), units[name], evidence)
    return found
