"""Every shape that meets a criterion, and how much of the population that is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from modelgraph.arrays import Array
from modelgraph.errors import InputError, suggest
from modelgraph.model import Model
from modelgraph.parallel.threads import serial_blas
from modelgraph.shapespace import population
from modelgraph.shapespace.conditioning import Given, Table
from modelgraph.shapespace.grid import Grid, NodeSet
from modelgraph.shapespace.levelset import by_grid, by_level_set, lattice_nodes
from modelgraph.shapespace.population import Spread
from modelgraph.shapespace.probe import Probe
from modelgraph.shapespace.space import Space, space_of

MOST_PIECES = 20  # components that are described one by one
MOST_FOR_RANGE = 100_000  # lattice nodes


@dataclass(frozen=True, eq=False)
class Component:
    nodes: NodeSet
    map_share: float
    coefficients: Array
    """Of its representative: its node nearest to its centroid."""
    measures: Mapping[str, float]
    shape: Mapping[str, Array]
    """The representative's landmarks, by source."""


@dataclass(frozen=True, eq=False, repr=False)
class Exploration:
    name: str
    where: str
    space: Space
    population_share: float
    """Over all modes."""
    population_interval: tuple[float, float]
    """95%, by the bootstrap over the training cases."""
    undefined_share: float
    """Of the population, where the criterion has no value. It counts as outside."""
    cases_inside: Array
    """For each of the space's real cases."""
    nodes: NodeSet
    evaluations: int
    components: int
    largest: Sequence[Component]
    measures: Sequence[Spread]

    @property
    def map_share(self) -> float:
        return self.nodes.share

    @property
    def grid_nodes(self) -> int:
        return self.nodes.grid.count

    @property
    def cases_share(self) -> float:
        return float(self.cases_inside.mean()) if len(self.cases_inside) else np.nan

    @property
    def fitting_cases(self) -> list[str]:
        return self.space.real_names(self.cases_inside)

    def __repr__(self) -> str:
        return f"<Exploration of {self.name}: {self.population_share:.1%} of the population>"

    @property
    def shape_variance(self) -> float:
        """The share of the shapes' variance that the mapped modes hold."""
        return float(self.space.variances[: self.nodes.grid.modes].sum() / self.space.variances.sum())

    def summary(self) -> dict[str, Any]:
        """As plain values."""
        keys = "population_share population_interval undefined_share map_share shape_variance"
        real = {"cases": len(self.cases_inside), "cases_inside": int(self.cases_inside.sum())}
        real_shares = {"cases_share": self.cases_share, "fitting_cases": self.fitting_cases}
        return {
            "region": self.name,
            "space": self.space.name,
            "where": self.where,
            "given": self.space.given,
            **{key: getattr(self, key) for key in (*keys.split(), "components", "evaluations", "grid_nodes")},
            "nodes_inside": len(self.nodes),
            "modes": self.nodes.grid.modes,
            "all_modes": len(self.space.modes),
            **(real | real_shares if self.space.names else {}),
            "measures": {spread.name: vars(spread) for spread in self.measures},
            "representatives": [
                {"map_share": one.map_share, "nodes": len(one.nodes), "coefficients": one.coefficients.tolist()}
                | {"measures": one.measures}
                for one in self.largest
            ],
        }


class RegionSearch:
    """A region of a model, ready to be mapped."""

    def __init__(self, model: Model, name: str, given: Given | None = None, covariates: Table = None) -> None:
        if name not in model.graph.regions:
            hint = suggest(name, model.graph.regions) or " Add one under `regions`, or by --set."
            raise InputError(f'no region is named "{name}".{hint}')
        self.model, self.region = model, model.graph.regions[name]
        self.measures = model.measures
        self.criterion = self.measures.program.criteria[name]
        self.space = space_of(model, self.region.space, given, covariates)
        most = len(self.space.modes)
        if self.region.modes > most and "modes" in self.region.model_fields_set:
            message = f'is {self.region.modes}, but the space "{self.space.name}" has only {most}.'
            raise InputError(model.graph.fault(("regions", name, "modes"), message))
        self.grid = Grid(min(self.region.modes, most), self.region.resolution, self.region.limit)
        self.draws = population.sample(self.space, model.graph.seed)

    @cached_property
    def probe(self) -> Probe:
        probe = Probe(self.model, self.space, [self.criterion.condition])
        probe.normalise(self.draws[: population.SAMPLES_EACH])
        return probe

    def margins(self, coefficients: Array) -> Array:
        return self.probe(coefficients)[0]

    def map(self) -> tuple[NodeSet, int]:
        """The nodes inside, and how many were evaluated."""
        if self.region.method == "grid":
            return by_grid(self.grid, self.margins)
        return by_level_set(self.grid, self.margins, self.region.seeds, self.region.smoothing)


def explore(model: Model, region: str, given: Given | None = None, covariates: Table = None) -> Exploration:
    """Map one of the model's `regions`. `model.with_settings` changes a region or adds one."""
    with serial_blas():
        search = RegionSearch(model, region, given, covariates)
        space, (nodes, evaluations), margins = search.space, search.map(), search.margins(search.draws)
        share = float((margins > 0).mean())
        interval = population.bootstrap(space, search.draws, lambda c: search.margins(c) > 0, share, model.graph.seed)
        pieces, subjects = nodes.components(), search.criterion.subjects
        probe = Probe(model, space, list(subjects.values()))
        largest = []
        for piece in pieces[:MOST_PIECES]:
            centre = search.grid.coefficients(np.array([piece.centre()]))
            values = dict(zip(subjects, probe(centre)[:, 0].tolist(), strict=True))
            largest.append(Component(piece, piece.share, centre[0], values, space.instance(centre[0])))
        return Exploration(
            name=region,
            where=search.region.where,
            space=space,
            population_share=share,
            population_interval=interval,
            undefined_share=float(np.isnan(margins).mean()),
            cases_inside=search.probe.of_cases()[0] > 0,
            nodes=nodes,
            evaluations=evaluations,
            components=len(pieces),
            largest=largest,
            measures=_spreads(search, probe),
        )


def _spreads(search: RegionSearch, probe: Probe) -> list[Spread]:
    draws, grid = search.draws[: population.FOR_SPREAD], search.grid
    random = np.random.default_rng(search.model.graph.seed)
    twins = np.hstack([draws[:, : grid.modes], random.permutation(draws)[:, grid.modes :]])
    lattice = random.permutation(lattice_nodes(grid).ravel())[:MOST_FOR_RANGE]
    rows = zip(probe(draws), probe(twins), probe(grid.coefficients(lattice)), probe.of_cases(), strict=True)
    return [
        population.spread_of(name, search.measures.unit_of(value, search.measures.layout.units), draws, *row)
        for (name, value), row in zip(search.criterion.subjects.items(), rows, strict=True)
    ]
