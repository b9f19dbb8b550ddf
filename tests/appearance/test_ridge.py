import numpy as np

from modelgraph.appearance.ridge import Ridge


def test_ridge_is_the_weighted_closed_form_with_an_intercept_without_each_fold():
    random = np.random.default_rng(4)
    features, targets, folds = random.normal(size=(90, 6)), random.normal(3, 1, (90, 2)), np.arange(90) // 18
    scales = random.uniform(0.5, 1, 90)
    ridge = Ridge(features.astype(np.float32), targets, folds, scales)
    stack = ridge.weights(0.5)
    for fold, (weights, intercept) in enumerate(zip(stack, ridge.intercepts(stack), strict=True)):
        kept = folds != fold
        means = [np.average(own[kept], 0, scales[kept] ** 2) for own in (features, targets)]
        rows, aims = (
            (own[kept] - mean) * scales[kept, None] for own, mean in zip((features, targets), means, strict=True)
        )
        expected = np.linalg.solve(rows.T @ rows + 0.5 * (rows**2).sum(0).mean() * np.eye(6), rows.T @ aims)
        np.testing.assert_allclose(weights, expected, atol=1e-5)
        np.testing.assert_allclose(intercept, means[1] - means[0] @ expected, atol=1e-5)
