"""The few sizes that fit the most people."""

import math
from dataclasses import dataclass

import numpy as np

from modelgraph.arrays import Array
from modelgraph.errors import InputError, suggest
from modelgraph.model import Model
from modelgraph.parallel.threads import serial_blas
from modelgraph.shapespace import population
from modelgraph.shapespace.conditioning import Given, Table
from modelgraph.shapespace.probe import Probe
from modelgraph.shapespace.space import Space, space_of
from modelgraph.spec.functions import Value
from modelgraph.spec.measures import Program

MAX_SIZES = 200


@dataclass(frozen=True, eq=False, repr=False)
class Cover:
    measure: str
    unit: str
    space: Space
    tolerance: float
    sizes: Array
    """Rising. Fewer than were asked for if those already fit everyone."""
    shares: Array
    """Of the population, for each size. A shape counts for its nearest size only."""
    population_interval: tuple[float, float]
    by_count: Array
    """The best share with one size, with two, and so on."""
    values: Array
    """The measure over the sample of the population."""
    case_values: Array

    @property
    def population_share(self) -> float:
        return float(self.shares.sum())

    @property
    def cases_share(self) -> float:
        return len(self.fitting_cases) / len(self.case_values) if len(self.case_values) else np.nan

    @property
    def fitting_cases(self) -> list[str]:
        return self.space.real_names(_fits(self.case_values, self.sizes, self.tolerance))

    def __repr__(self) -> str:
        return f"<Cover of {self.measure}: {len(self.sizes)} sizes fit {self.population_share:.1%} of the population>"

    def summary(self) -> dict[str, object]:
        """As plain values."""
        keys = ("measure", "unit", "tolerance", "population_share", "population_interval")
        real = ("cases_share", "fitting_cases") if self.space.names else ()
        about = {"space": self.space.name, "given": self.space.given}
        lists = {"sizes": self.sizes.tolist(), "shares": self.shares.tolist(), "by_count": self.by_count.tolist()}
        return {key: getattr(self, key) for key in keys + real} | lists | about


def cover(
    model: Model,
    measure: str,
    sizes: int,
    tolerance: float,
    space: str | None = None,
    given: Given | None = None,
    covariates: Table = None,
) -> Cover:
    """The `sizes` values of a measure that have the most of the population within `tolerance` of one of them.

    The space defaults to the smallest node over which the measure can be computed.
    """
    if not 1 <= sizes <= MAX_SIZES:
        raise InputError(f"the number of sizes must be from 1 to {MAX_SIZES}, not {sizes}.")
    if not 0 < tolerance < math.inf:
        raise InputError(f"the tolerance must be a number above 0, not {tolerance}.")
    measures = model.measures
    if (value := measures.program.columns.get(measure)) is None:
        raise InputError(f'no measure is named "{measure}".{suggest(measure, measures.names)}')
    if value.kind == "class":
        raise InputError(f'the measure "{measure}" is a class, but sizes are numbers.')
    with serial_blas():
        shapes = space_of(model, space or _smallest_space(model, measures.program, value), given, covariates)
        if reason := measures.program.unfit(value, shapes.name):
            raise InputError(f'the measure "{measure}" {reason}')
        probe, draws = Probe(model, shapes, [value]), population.sample(shapes, model.graph.seed)
        values = probe(draws)[0]
        if not np.isfinite(values).any():
            raise InputError(f'the measure "{measure}" has no value for the shapes of "{shapes.name}".')
        centres, counts, by_count = best_windows(np.sort(values[np.isfinite(values)]), sizes, tolerance)
        shares = counts / len(values)
        interval = population.bootstrap(
            shapes, draws, lambda c: _fits(probe(c)[0], centres, tolerance), shares.sum(), model.graph.seed
        )
        unit, cases = measures.units[measure], probe.of_cases()[0]
        return Cover(measure, unit, shapes, tolerance, centres, shares, interval, by_count / len(values), values, cases)


def _smallest_space(model: Model, program: Program, value: Value) -> str:
    """If none will do, the one that comes closest, whose refusal says what to change."""
    names = sorted([*model.graph.generic, *model.graph.connecting], key=lambda name: len(model.plan.leaves[name]))
    return min(names, key=lambda name: (bool(program.lacks(value, name)), bool(program.unfit(value, name))))


def best_windows(values: Array, count: int, tolerance: float) -> tuple[Array, Array, Array]:
    """The centres of at most `count` windows that hold the most of the sorted values, exactly.

    Also gives how many values are nearest to each centre, and the most that 1, 2, … windows can hold.
    Some best window starts at a value, so best[k][i], the most from value i on, follows from best[k − 1].
    """
    ends = np.searchsorted(values, values + 2 * tolerance, "right")
    best, taken, totals = np.zeros(len(values) + 1, np.int32), [], []
    for _ in range(count):
        taken.append((ends - np.arange(len(values)) + best[ends]).astype(np.int32))
        best[:-1] = np.maximum.accumulate(taken[-1][::-1])[::-1]
        totals.append(best[0])
    start, windows = 0, []
    for gains in taken[: int(np.argmax(totals)) + 1][::-1]:
        first = start + int(gains[start:].argmax())
        start = ends[first]
        windows.append((values[first] + values[start - 1]) / 2)
    centres = np.array(windows)
    nearest = np.searchsorted((centres[1:] + centres[:-1]) / 2, values[_fits(values, centres, tolerance)])
    return centres, np.bincount(nearest, minlength=len(centres)), np.array(totals)


def _fits(values: Array, sizes: Array, tolerance: float) -> Array:
    return (np.abs(values[:, None] - sizes) <= tolerance * (1 + 1e-12)).any(1)
