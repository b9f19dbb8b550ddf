"""One term's F test given the others, by permuting the reduced model's residuals (Freedman and Lane, 1983)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from modelgraph.arrays import Array
from modelgraph.parallel.threads import thread_map

BLOCK = 1 << 21  # numbers that one batch of permutations makes
TIE = 1e-5  # relative: the permuted statistics are in single precision
NEGLIGIBLE = 1e-12  # of a sum of squares


def basis(columns: Array) -> Array:
    """Orthonormal columns with the same span. Those given have lengths of about 1 or less."""
    if not columns.size:
        return columns
    vectors, singular, _ = np.linalg.svd(columns, full_matrices=False)
    return vectors[:, singular > 1e-7]


def without(known: Array, values: Array) -> Array:
    """The residuals of `values` on the orthonormal columns `known`."""
    return values - known @ (known.T @ values)


@dataclass(frozen=True, eq=False)
class Stratum:
    """The variation among subjects' means or, if `within`, that of each subject's cases round their mean."""

    subjects: Array
    """Each case's, counted from 0."""
    within: bool = False

    @cached_property
    def members(self) -> list[Array]:
        return np.split(np.argsort(self.subjects, kind="stable"), np.bincount(self.subjects).cumsum()[:-1])

    @property
    def blocks(self) -> list[Array]:
        """The rows that may change places."""
        return self.members if self.within else [np.arange(len(self.members))]

    @property
    def freedom(self) -> int:
        return sum(len(block) - 1 for block in self.blocks)

    def __call__(self, values: Array) -> Array:
        means = np.array([values[rows].mean(0) for rows in self.members])
        return values - means[self.subjects] if self.within else means - means.mean(0)


def stratum_of(term: Array, subjects: Array) -> Stratum:
    """The one that holds most of the term's variation, as in a split-plot ANOVA: sex is among subjects, side within."""
    inside = (Stratum(subjects, True)(term) ** 2).sum()
    return Stratum(subjects, bool(2 * inside > ((term - term.mean(0)) ** 2).sum()))


class Contrast:
    """A term's columns given the others', in one stratum."""

    def __init__(self, term: Array, others: Array, stratum: Stratum) -> None:
        self.stratum, self.known = stratum, basis(stratum(others))
        self.columns = without(self.known, stratum(term))
        self.tested = basis(self.columns)
        self.df = self.tested.shape[1]
        self.residual_df = stratum.freedom - self.known.shape[1] - self.df

    def residuals(self, values: Array) -> Array:
        return without(self.known, self.stratum(values))

    def squares(self, values: Array) -> float:
        """The term's sum of squares, of type II."""
        return float(((self.tested.T @ self.stratum(values)) ** 2).sum())

    def coefficients(self, values: Array) -> Array:
        """A row for each of the term's columns."""
        return np.linalg.pinv(self.columns, 1e-7) @ self.stratum(values)

    def test(self, values: Array, starts: Array, permutations: int, seed: int) -> tuple[Array, Array]:
        """F and p for each run of columns that begins at one of `starts`.

        p is that of the greatest F over the runs, so the family-wise error is controlled (Westfall and Young, 1993).
        """
        residuals = self.residuals(values)
        totals = np.add.reduceat((residuals**2).sum(0), starts)
        totals[totals <= NEGLIGIBLE * max(totals.max(), NEGLIGIBLE)] = np.inf
        shares = np.add.reduceat(((self.tested.T @ residuals) ** 2).sum(0), starts) / totals
        greatest = np.sort(self._null(residuals, totals, starts, permutations, seed))
        beyond = permutations - np.searchsorted(greatest, shares * (1 - TIE))
        f = shares / np.maximum(1 - shares, NEGLIGIBLE) * self.residual_df / self.df
        return f, (beyond + 1) / (permutations + 1)

    def _null(self, residuals: Array, totals: Array, starts: Array, permutations: int, seed: int) -> Array:
        """Each permutation's greatest partial R², which rises with F.

        Permuting the design's few columns gives what permuting the residuals would, so a batch is one matrix product.
        """
        design, residuals = np.hstack([self.tested, self.known]).T.astype(np.float32), _interleaved(residuals, starts)
        totals = totals.astype(np.float32)
        size, blocks = max(BLOCK // (len(design) * max(residuals.shape)), 1), self.stratum.blocks

        def batch(first: int) -> Array:
            random = np.random.default_rng([seed, first])
            orders = np.tile(np.arange(len(residuals)), (min(size, permutations - first), 1))
            for block in blocks:
                orders[:, block] = random.permuted(orders[:, block], axis=1)
            products = design[:, orders].reshape(-1, len(residuals)) @ residuals
            squares = np.square(products, out=products).reshape(len(design), len(orders), -1, len(starts))
            term, others = (part.sum((0, 2)) for part in np.split(squares, [self.df]))
            return (term / np.maximum(totals - others, TIE * totals)).max(1)

        return np.concatenate(thread_map(batch, range(0, permutations, size)))


def _interleaved(values: Array, starts: Array) -> Array:
    """Every run's first column, then every second one, and so on: sums over short runs are slow side by side."""
    lengths = np.diff(starts, append=values.shape[1])
    runs = np.repeat(np.arange(len(starts)), lengths)
    padded = np.zeros((len(values), lengths.max(), len(starts)), np.float32)
    padded[:, np.arange(len(runs)) - starts[runs], runs] = values
    return padded.reshape(len(values), -1)
