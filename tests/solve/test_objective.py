"""The compiled objective against the equations, finite differences and closed forms."""

from functools import partial

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import modelgraph
from modelgraph.io.image import Image
from modelgraph.kernels import tape as kernels
from modelgraph.solve import curvature
from modelgraph.solve.coupling import GaussianTerm
from modelgraph.solve.energy import Energy
from modelgraph.solve.fit import Case
from modelgraph.solve.lowering import packed
from modelgraph.solve.tape import Tape
from tests.appearance.test_texture import textured
from tests.support import toys

CASE = Case({"xray": Image.from_array(toys.cases(1, seed=1)[0][0]).with_spacing(0.5, "test")})


def trained(graph):
    images, shapes = toys.cases(16)
    return modelgraph.train(graph, images=images, landmarks=shapes)


def first_energy(fitter):
    step, weights = next(iter(fitter.schedule.items()))
    fit = fitter.look(fitter.start(CASE), step)
    return Energy(next(fitter.active(step)), fit, 0, weights), fit


def near(energy, seed=0):
    return energy.start + 0.5 * energy.steps * np.random.default_rng(seed).normal(size=len(energy.start))


def slopes(function, x, steps):
    return np.array([(function(x + move) - function(x - move)) / (2 * move.sum()) for move in np.diag(steps)])


def test_the_tape_runs_and_differentiates_every_operation():
    random, tape = np.random.default_rng(0), Tape()
    x, matrix = random.normal(0, 0.3, 23), random.normal(size=(23, 6))
    given = tape.given(x)
    wide, square = tape.linear(given, matrix, 1.0).reshape(2, 3), tape.linear(given[14:], np.eye(9), np.eye(3).ravel())
    outputs = [
        tape.compose(given[:7], given[7:14]),
        tape.relative(given[:7], tape.compose(given[:7], given[7:14])),
        tape.product(wide, tape.inverse(square.reshape(3, 3))).ravel(),
        tape.product(wide, wide.T).ravel(),
    ]
    recording, slots = tape.finish(given), np.concatenate(outputs)
    first, second, numbers = (
        Rotation.from_rotvec(x[3:6]),
        Rotation.from_rotvec(x[10:13]),
        (x @ matrix + 1).reshape(2, 3),
    )
    expected = [
        np.r_[x[:3] + np.exp(x[6]) * first.apply(x[7:10]), (first * second).as_rotvec(), x[6] + x[13]],
        x[7:14],
        (numbers @ np.linalg.inv(x[14:].reshape(3, 3) + np.eye(3))).ravel(),
        (numbers @ numbers.T).ravel(),
    ]
    values = recording.run(given, x)
    np.testing.assert_allclose(values[slots], np.concatenate(expected), atol=1e-12)

    mean, root = random.normal(size=len(slots)), random.normal(size=(len(slots),) * 2)
    terms = packed([GaussianTerm(slots, mean, root @ root.T)]), packed([GaussianTerm(given, 0 * x, np.full(23, 3.0))])

    def by_hand(x):
        return (((recording.run(given, x)[slots] - mean) @ root) ** 2).sum() / 2 + 1.5 * x @ x

    gradient, work = np.empty(23), (values, np.empty(len(values)), np.empty(2 * len(values) + 32))
    assert kernels.objective(recording.operations, *terms, given, x, *work, gradient) == pytest.approx(by_hand(x))
    np.testing.assert_allclose(gradient, slopes(by_hand, x, np.full(23, 1e-5)), rtol=1e-4)


def nested(deformation):
    """`all` supervises `top`, `base` and `outer`; `top` supervises `left`, `right` and `inner`."""
    graph = textured()
    graph["defaults"]["generic"]["deformation"] = deformation
    link = {"kind": "connecting", "scheme": "topology", "deformation": deformation}
    graph["nodes"] |= {
        "inner": link
        | {"connects": ["left", "right"], "align": "none", "parameters": {"pose": False, "shape_modes": 2}},
        "layout": link | {"connects": list(toys.BLOBS), "align": "affine", "parameters": {"pose": False}},
        "top": {
            "kind": "supervising",
            "children": ["left", "right", "inner"],
            "alpha": 0.2,
            "beta": {"left": 2, "inner": 3},
        },
        "all": {
            "kind": "supervising",
            "children": ["top", "base", "layout"],
            "alpha": 0.1,
            "beta": {"top": 0.7, "base": 1.5},
        },
    }
    for name, alpha in zip(toys.BLOBS, (0.01, 0.02, 0.03), strict=True):
        graph["nodes"][name]["alpha"] = alpha
    return graph


@pytest.mark.parametrize("deformation", ["mahalanobis", "euclidean"])
def test_a_nested_graph_has_the_energy_of_the_equations(deformation):
    model = trained(nested(deformation))
    energy, fit = first_energy(model.fitter)
    x, parts = near(energy), model.parts
    state = energy.state_at(x)

    def distance(rows, gaussian, weights=1.0):
        """Of the last row from the training cases before it. No variance counts as less than the held-out floor."""
        rows = rows.reshape(len(rows), -1) * weights
        deviation = rows[-1] - rows[:-1].mean(0)
        variances, axes = np.linalg.eigh(np.cov(rows[:-1].T))
        if deformation == "euclidean":
            return deviation @ deviation
        return ((deviation @ axes) ** 2 / np.maximum(variances, gaussian.variances.min())).sum() / 2

    def f_generic(name, alpha):
        node, own = parts.nodes[name], state[parts.spans[name]]
        moved = own[7:] @ node.shape.basis  # X − X̄, in the node's own frame
        internal = moved @ moved if deformation == "euclidean" else (own[7:] ** 2 / node.shape.variances).sum() / 2
        return alpha * internal + (1 - alpha) * node.appearance.energy(fit.views["xray"], own)

    def points(link, names, modes):
        """z of the training cases, then of the state."""
        scheme, states = parts.connections[link].scheme, np.vstack([model.trained.states, state])
        return (
            np.stack([states[:, parts.spans[name]][:, 7 : 7 + modes] for name in names], 1) * scheme.scales
            + scheme.offsets
        )

    z = points("inner", ["left", "right"], 2)
    f_inner = distance(z, parts.connections["inner"].scheme.gaussians[0])
    z = points("layout", toys.BLOBS, 1)[..., 0]
    design = np.c_[z[:-1].mean(0), np.ones(3)]
    w = z @ np.linalg.pinv(design).T
    aligned = (z - w[:, 1:]) / w[:, :1]
    of_z, of_w = parts.connections["layout"].scheme.gaussians
    f_layout = distance(aligned, of_z) + distance(w, of_w, np.linalg.norm(design, axis=0))
    f_top = 0.2 * 3 * f_inner + 0.8 * (2 * f_generic("left", 0.01) + f_generic("right", 0.02) / (1 - 0.02))
    f_all = 0.1 * f_layout + 0.9 * (0.7 * f_top + 1.5 * f_generic("base", 0.03))
    assert energy(x) == pytest.approx(f_all, rel=1e-6)


@pytest.mark.parametrize("scheme", ["joint", "topology", "pairs"])
def test_a_driver_has_the_priors_energy_and_a_true_gradient(toy_folder, scheme):
    sets = [f"nodes.layout.scheme={scheme}", "nodes.layout.coupling=drive", "nodes.all.alpha=0.3"]
    graph = modelgraph.load_graph(toy_folder / "graph.yaml", sets)
    model = modelgraph.train(graph, (toy_folder / "train.txt").read_text().split())
    driver = first_energy(model.fitter)[0]
    x, gradient = near(driver), np.empty(len(driver.start))
    value = driver(x, gradient)
    np.testing.assert_allclose(
        gradient * driver.steps, slopes(driver, x, 1e-4 * driver.steps) * driver.steps, atol=1e-3
    )

    as_prior = first_energy(model.with_settings(["nodes.layout.coupling=prior"]).fitter)[0]
    objective = as_prior.objective
    values = objective.start(driver.state_at(x), dict.fromkeys(objective.frames, np.zeros(7)))
    assert as_prior(values[objective.variables]) == pytest.approx(value, rel=0.02)

    images, shapes = toys.cases(3, seed=1)
    assert toys.error(np.array([model.fit(image).landmarks for image in images]), shapes) < 1


@pytest.mark.parametrize("limits", [{}, {"WIDE_FROM": 0}, {"SPARSE_FROM": 0, "SPARSE_BELOW": np.inf}])
def test_the_solver_inverts_the_gauss_newton_matrix_however_it_is_formed(limits, monkeypatch):
    fitter = trained(modelgraph.load_graph(toys.graph(), ["nodes.layout={scheme: pairs, coupling: drive}"])).fitter
    energy = first_energy(fitter)[0]
    objective, x = energy.objective, near(energy)
    for name, limit in limits.items():
        monkeypatch.setattr(curvature, name, limit)

    def read(slots, x):
        energy(x)
        return energy.values[slots]

    matrix = np.diag(curvature.DAMPING / energy.steps**2)
    terms = [(q.slots, q.precision) for q in objective.priors] + list(
        zip(objective.evidence, energy.precisions, strict=True)
    )
    for weight, (slots, precision) in zip(energy.weights, terms, strict=True):
        jacobian = slopes(partial(read, slots), x, 1e-3 * energy.steps)
        matrix += weight * jacobian @ (precision if precision.ndim == 2 else np.diag(precision)) @ jacobian.T
    energy(x)
    np.testing.assert_allclose(energy.solver(here=True)(matrix @ energy.steps), energy.steps, rtol=1e-3)


def test_auto_alpha_starts_where_a_euclidean_prior_weighs_like_a_mahalanobis_one():
    weighed = []
    for deformation in ("mahalanobis", "euclidean"):
        graph = textured(stages=[{"optimize": list(toys.BLOBS)}])
        graph["defaults"]["generic"] |= {"deformation": deformation, "shape": {"modes": 1, "residual": False}}
        objective = first_energy(trained(graph).fitter)[0].objective
        weighed.append(objective.reference_weight("shape") * objective.priors[0].precision)
    np.testing.assert_allclose(*weighed)
