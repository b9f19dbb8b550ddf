"""The tests against statsmodels, scikit-bio and simulation."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

from modelgraph import InputError
from modelgraph.statistics.permutation import Contrast, Stratum
from modelgraph.statistics.terms import Term, contrasts, explained_shares, warn_of_doubts

WHOLE = np.zeros(1, int)


def test_sums_of_squares_are_those_of_statsmodels():
    from statsmodels.formula.api import ols
    from statsmodels.stats.anova import anova_lm

    random = np.random.default_rng(0)
    table = pd.DataFrame({"site": random.choice([*"abc"], 30, p=[0.5, 0.3, 0.2]), "age": random.normal(50, 9, 30)})
    table["age"] += 8 * (table.site == "a")
    values = random.normal(size=(30, 4)) + table.age.to_numpy()[:, None] / 20
    values -= values.mean(0)
    fits = [ols("y ~ site + age", table.assign(y=column)).fit() for column in values.T]
    squares = sum(anova_lm(fit, typ=2).sum_sq for fit in fits)
    terms = [Term("site", table.site.to_numpy(str)), Term("age", table.age.to_numpy())]
    tests, shares = contrasts(terms, np.arange(30)), explained_shares(terms, values)
    for name, df in [("site", 2), ("age", 1)]:
        assert tests[name].test(values, WHOLE, 9, 0)[0] == pytest.approx(squares[name] / df / (squares.Residual / 26))
        assert shares[name] == pytest.approx(squares[name] / (values**2).sum())
        _, p = tests[name].test(values[:, :1], WHOLE, 9999, 0)
        assert p == pytest.approx(anova_lm(fits[0], typ=2)["PR(>F)"][name], abs=0.02)
    slope = (terms[1].coded(np.array([1.0])) - terms[1].coded(np.array([0.0]))) @ tests["age"].coefficients(values)
    assert slope[0] == pytest.approx([fit.params["age"] for fit in fits])


def test_one_factor_is_scikit_bios_permanova():
    from skbio import DistanceMatrix
    from skbio.stats.distance import permanova

    random = np.random.default_rng(1)
    groups = random.choice([*"abc"], 24)
    values = random.normal(size=(24, 40)) + 0.2 * (groups == "a")[:, None]
    (f,), (p,) = contrasts([Term("g", groups)], np.arange(24))["g"].test(values, WHOLE, 9999, 0)
    theirs = permanova(DistanceMatrix(pdist(values)), groups, permutations=4999, seed=0)
    assert f == pytest.approx(theirs["test statistic"]) and p == pytest.approx(theirs["p-value"], abs=0.02)


def test_ties_count_so_that_a_small_study_gets_its_exact_p():
    values = np.random.default_rng(0).normal(size=(6, 3)) + 9 * (np.arange(6) < 3)[:, None]
    contrast = Contrast(Term("g", np.array([*"aaabbb"])).columns, np.zeros((6, 0)), Stratum(np.arange(6)))
    assert contrast.test(values, WHOLE, 9999, 0)[1] == pytest.approx(2 / len([*combinations(range(6), 3)]), abs=0.01)


def test_null_studies_of_subjects_with_several_cases_are_significant_one_time_in_twenty():
    """Age changes the shape and goes with sex. Sex is the subject's and side the case's, and neither changes it."""
    random, significant = np.random.default_rng(0), []
    for seed in range(1000):
        subjects = np.repeat(np.arange(16), random.integers(1, 5, 16))
        sex, side = random.permutation(16) % 2.0, np.arange(len(subjects)) % 2.0
        age = sex + random.normal(size=16)
        own = random.normal(size=(16, 12)) * np.geomspace(2, 0.3, 12) + np.outer(age, random.normal(size=12))
        values = own[subjects] + random.normal(0, 0.4, (len(subjects), 12))
        tests = contrasts([Term("sex", sex[subjects]), Term("side", side), Term("age", age[subjects])], subjects)
        runs = [("sex", WHOLE), ("side", WHOLE), ("sex", np.arange(0, 12, 2))]
        significant.append([tests[name].test(values, starts, 99, seed)[1].min() <= 0.05 for name, starts in runs])
    assert np.mean(significant, 0) == pytest.approx([0.05] * 3, abs=0.015)


def test_within_subjects_it_is_the_paired_t_test():
    from scipy.stats import ttest_rel

    random = np.random.default_rng(0)
    pairs = random.normal(0, 5, (12, 1)) + random.normal([0, 0.6], 1, (12, 2))
    contrast = contrasts([Term("side", np.array([*"LR"] * 12))], np.repeat(np.arange(12), 2))["side"]
    (f,), (p,) = contrast.test(pairs.reshape(-1, 1), WHOLE, 9999, 0)
    paired = ttest_rel(*pairs.T)
    assert f == pytest.approx(paired.statistic**2) and p == pytest.approx(paired.pvalue, abs=0.02)


AGE, SEX = np.array([3.0, 1, 4, 1, 5, 9, 2, 6]), np.array([*"FFFFMMMM"])


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (np.full(8, 2.0), '"x" is constant: it is 2'),
        (np.array([*"aaaabbbb"]), '"x" is confounded with "sex":'),
        (2 * AGE + (SEX == "F"), '"x" is confounded with "age" and "sex"|"x" is confounded with "age":'),
        (np.array([*"abcdefgh"]), '"x" is not a number, and each case'),
        (np.array([*"abcdefga"]), "too few cases"),
    ],
)
def test_a_term_that_cannot_be_tested_is_named(values, message):
    with pytest.raises(InputError, match=message):
        contrasts([Term("age", AGE), Term("sex", SEX), Term("x", values)], np.arange(8))


def test_a_doubtful_term_is_named(caplog):
    terms = [Term("age", AGE), Term("months", 12 * AGE + np.arange(8) % 3), Term("sex", np.array([*"FFFFMMMW"]))]
    warn_of_doubts(terms, contrasts(terms, np.arange(8)))
    assert '"months" is nearly confounded with "age"' in caplog.text and 'mistyped: "W"' in caplog.text
