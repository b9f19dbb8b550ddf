import numpy as np
import toys

import modelgraph


def test_unseen_images_are_fitted_to_within_a_pixel(toy_model):
    images, shapes = toys.cases(6, seed=1)
    assert toys.error(np.array([toy_model.fit(image).landmarks for image in images]), shapes) < 1


def test_a_saved_model_gives_the_same_result(toy_model, toy_model_file):
    image = toys.cases(1, seed=1)[0][0]
    loaded = modelgraph.load_model(toy_model_file)
    assert loaded.cases == 24
    np.testing.assert_allclose(loaded.fit(image).landmarks, toy_model.fit(image).landmarks, atol=1e-4)
