"""A fit's measures with their 95% intervals."""

from collections.abc import Mapping

import numpy as np

from modelgraph.measures.measuring import Measures
from modelgraph.model.result import EVIDENCE, Measure
from modelgraph.uncertainty.intervals import Sampled, half_width


def intervals(measures: Measures, sources: Mapping[str, Sampled]) -> dict[str, Measure]:
    """An interval is as wide as the held-out residuals move the measure, so errors that go together count as such."""
    if not measures.names:
        return {}
    count = max(len(source.residuals) for source in sources.values())
    values = measures(
        {
            name: np.vstack(
                [one.points[None], one.points - np.resize(np.nan_to_num(one.residuals), (count, *one.points.shape))]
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
        reach = half_width(np.array(others) - value)
        found[name] = Measure(float(value), float(value - reach), float(value + reach), units[name], evidence)
    return found
