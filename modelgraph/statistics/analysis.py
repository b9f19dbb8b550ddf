"""Procrustes ANOVA of one set of aligned shapes, with its principal components and the effect of each term."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from modelgraph.arrays import Array
from modelgraph.errors import InputError, require, suggest
from modelgraph.shape.statistics import signed
from modelgraph.statistics.alignment import Alignment
from modelgraph.statistics.permutation import NEGLIGIBLE, Contrast
from modelgraph.statistics.terms import Term, contrasts, explained_shares


class Test(NamedTuple):
    r2: float
    """The share of the cases' variance in shape that the term explains, beyond what the others do."""
    f: float
    p: float
    df: int
    residual_df: int
    within_subjects: bool


class Effect(NamedTuple):
    """Of one term, with the others at their means. Each mapping is by structure."""

    term: Term
    shapes: Mapping[str, Array]
    """(levels, n, d): the shape at each of the term's `levels`."""
    distances: Mapping[str, Array]
    """How far each point lies apart in the two levels that differ most there."""
    p: Mapping[str, Array]
    """Of each point, corrected for all the points."""


def principal_scores(centred: Array) -> Array:
    """The rows along their principal axes, which keeps all their distances. It uses the smaller Gram matrix."""
    wide = len(centred) < centred.shape[1]
    squares, vectors = np.linalg.eigh(centred @ centred.T if wide else centred.T @ centred)
    kept = np.flatnonzero(squares > NEGLIGIBLE * max(squares[-1], NEGLIGIBLE))[::-1]
    return vectors[:, kept] * np.sqrt(squares[kept]) if wide else centred @ vectors[:, kept]


@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    name: str
    alignment: Alignment
    cases: Sequence[str]
    shapes: Array
    """Aligned, a row for each case."""
    sizes: Array
    subjects: Array
    """Each case's, counted from 0."""
    covariates: Sequence[Term]
    left_out: Mapping[str, str]
    """The reason for each case."""
    permutations: int
    seed: int
    _effects: dict[str, Effect] = field(default_factory=dict, init=False)

    @cached_property
    def mean(self) -> Array:
        return self.shapes.mean(0)

    @cached_property
    def scores(self) -> Array:
        """(cases, modes), in the shapes' units: the distance between two rows is that between their shapes."""
        return signed(principal_scores(self.shapes - self.mean).T).T

    @property
    def variances(self) -> Array:
        return self.scores.var(0, ddof=1)

    @cached_property
    def modes(self) -> Array:
        """Orthonormal rows."""
        return (self.scores / (self.scores**2).sum(0)).T @ (self.shapes - self.mean)

    @cached_property
    def contrasts(self) -> dict[str, Contrast]:
        return contrasts(self.covariates, self.subjects)

    @cached_property
    def terms(self) -> dict[str, Test]:
        tests, shares = {}, explained_shares(self.covariates, self.scores) if self.contrasts else {}
        for name, one in self.contrasts.items():
            (f,), (p,) = one.test(self.scores, np.zeros(1, int), self.permutations, self.seed)
            tests[name] = Test(float(shares[name]), float(f), float(p), one.df, one.residual_df, one.stratum.within)
        return tests

    def effect(self, name: str) -> Effect:
        """Where the term's difference lies."""
        if name not in self.contrasts:
            raise InputError(f'"{name}" is not one of the terms.{suggest(name, self.contrasts)}')
        if name not in self._effects:
            term, contrast = next(one for one in self.covariates if one.name == name), self.contrasts[name]
            shapes = self.alignment.split(self.mean + term.coded(term.levels) @ contrast.coefficients(self.shapes))
            distances = {
                key: np.max([np.linalg.norm(a - b, axis=1) for a, b in combinations(own, 2)], 0)
                for key, own in shapes.items()
            }
            p = contrast.test(self.shapes, self.alignment.starts, self.permutations, self.seed)[1]
            pieces = np.split(p, np.cumsum([len(own) for own in distances.values()])[:-1])
            self._effects[name] = Effect(term, shapes, distances, dict(zip(shapes, pieces, strict=True)))
        return self._effects[name]

    def summary(self) -> dict[str, Any]:
        """As plain values."""
        return {
            "cases": len(self.cases),
            "subjects": int(self.subjects.max()) + 1,
            "terms": {name: test._asdict() for name, test in self.terms.items()},
            "left_out": dict(Counter(self.left_out.values())),
            "units": self.alignment.units,
        }

    def score_columns(self) -> dict[str, Any]:
        """Each case's name, centroid size, covariates and scores."""
        given = {term.name: term.values for term in self.covariates}
        return {"case": self.cases, "size": self.sizes, **given, **mode_columns(self.scores)}

    def to_frame(self) -> Any:
        """The ANOVA as a pandas table, with a row for each term."""
        return require("pandas", "frames").DataFrame.from_dict(self.summary()["terms"], "index").rename_axis("term")

    def score_frame(self) -> Any:
        """The scores as a pandas table, with a row for each case."""
        return require("pandas", "frames").DataFrame(self.score_columns()).set_index("case")

    def plot(self, term: str | None = None) -> Any:
        """A Matplotlib figure of a term's effect on the shape or, with none, of the scores."""
        from modelgraph.report.effects import analysis_figure

        return analysis_figure(self, term)

    def __repr__(self) -> str:
        tests = "".join(f", {name}: R² = {test.r2:.3f}, p = {test.p:.2g}" for name, test in self.terms.items())
        return f"<{type(self).__name__} of {self.name}: {len(self.cases)} cases{tests}>"


def mode_columns(scores: Array) -> dict[str, Array]:
    return {f"mode_{number}": column for number, column in enumerate(scores.T, 1)}
