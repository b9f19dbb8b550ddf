"""A fit's measures with their 95% intervals and probabilities, and their columns in a table."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from modelgraph.arrays import Array
from modelgraph.measures.measuring import Measures
from modelgraph.model.result import Measure
from modelgraph.uncertainty.conformal import conformal_bound
from modelgraph.uncertainty.evidence import EVIDENCE
from modelgraph.uncertainty.intervals import Sampled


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
    lengths = {name: source.units if source.scaled else "" for name, source in sources.items()}
    for name, row in values.items():
        reads, definition = measures.reads[name], measures.definitions[name]
        grades = [
            sources[s].grades[indices].max() if s in sources else len(EVIDENCE) - 1 for s, indices in reads.items()
        ]
        evidence = EVIDENCE[max(grades, default=0)]
        if evidence == "predicted" or not measures.has_scale(name, {s: lengths[s] for s in reads}):
            row = np.full_like(row, np.nan)
        value, samples = float(row[0]), row[1:]
        if definition.classes:
            category = measures.category(name, value)
            right = _probability(samples == value, evidence) if category else np.nan
            found[name] = Measure(value, np.nan, np.nan, "", evidence, right, category)
            continue
        size = min((sources[source].effective_size for source in reads if source in sources), default=count)
        reach = conformal_bound(np.abs(samples - value), size)
        judged = definition.normal and np.isfinite(value)
        outside = _probability(definition.is_abnormal(samples), evidence) if judged else np.nan
        found[name] = Measure(value, value - reach, value + reach, units[name], evidence, outside)
    return found


def _probability(holds: Array, evidence: str) -> float:
    """The share of the samples under Jeffreys's prior, so that a few cases never give certainty. Pins have no error."""
    return float(holds.mean() if evidence == "pinned" else (holds.sum() + 0.5) / (len(holds) + 1))


def measure_cells(measures: Measures, found: Mapping[str, Measure]) -> dict[str, Any]:
    """By column. A measure that `found` lacks has None in each."""
    cells: dict[str, Any] = {}
    for name, definition in measures.definitions.items():
        own: dict[str, Any] = {}
        if one := found.get(name):
            own = {f"_{key}": cell for key, cell in one._asdict().items()}
            own |= {"": one.category if definition.classes else one.value, "_abnormal": one.probability}
        cells |= {name + end: own.get(end) for end in definition.endings}
    return cells
