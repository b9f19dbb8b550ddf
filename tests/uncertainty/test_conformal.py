import numpy as np
import pytest
from scipy import stats

from modelgraph.uncertainty.conformal import conformal_bound, effective_sample_size, radius95
from modelgraph.uncertainty.error_model import fit_error_model


@pytest.mark.parametrize("variances", [[4, 4], [9, 0.01], [1, 1, 1], [5, 2, 0.3]])
def test_radius95_holds_95_in_100_of_a_gaussian(variances):
    lengths = np.linalg.norm(np.random.default_rng(5).normal(0, np.sqrt(variances), (50_000, len(variances))), axis=1)
    assert (lengths <= radius95(np.diag(variances))).mean() == pytest.approx(0.95, abs=0.006)


def test_a_conformal_bound_covers_a_new_score():
    bounds = [conformal_bound(scores, 39) for scores in np.random.default_rng(6).exponential(size=(2000, 39))]
    assert stats.expon.cdf(bounds).mean() == pytest.approx(0.95, abs=0.003)


@pytest.mark.parametrize("count", [5, 10])
def test_too_few_scores_give_a_wider_bound_that_still_covers(count):
    scores = np.abs(np.random.default_rng(7).normal(size=(2000, count)))
    assert stats.halfnorm.cdf([conformal_bound(own, count) for own in scores]).mean() >= 0.95


@pytest.mark.parametrize("correlation", [0.1, 0.5, 0.95])
def test_a_subject_s_scores_count_as_kish_says(correlation):
    random = np.random.default_rng(8)
    logs = random.normal(0, correlation**0.5, (400, 1)) + random.normal(0, (1 - correlation) ** 0.5, (400, 10))
    assert effective_sample_size(np.exp(logs), np.arange(400)) == pytest.approx(4000 / (1 + 9 * correlation), rel=0.12)


def test_the_error_model_finds_which_predictors_matter():
    random = np.random.default_rng(9)
    predictors, slopes = random.exponential(0.5, (2000, 2, 7)), np.array([0.3, 0, 0, 0.5, 0, 0, 0])
    logs = (predictors - np.median(predictors, 0)) @ slopes + random.normal(0, 0.2, (2000, 2))
    np.testing.assert_allclose(fit_error_model(predictors, logs, np.ones(2000, bool))[0].slopes, slopes, atol=0.04)
