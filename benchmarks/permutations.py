"""`stats` on synthetic meshes beside scikit-bio's PERMANOVA, and how often null studies are significant.

python benchmarks/permutations.py [CASES VERTICES]
"""

import sys
import time
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist
from skbio import DistanceMatrix
from skbio.stats.distance import permanova

import modelgraph

GRAPH = {"sources": {"ct": {}}, "nodes": {"bone": {"kind": "generic"}}}
PERMUTATIONS, STUDIES = 9999, 1000


def shapes(random, cases, vertices):
    mean, modes = random.normal(0, 30, (vertices, 3)), random.normal(0, 1, (10, vertices, 3))
    weights = random.normal(size=(cases, 10)) / np.arange(1, 11)
    return mean + np.tensordot(weights, modes, 1) + random.normal(0, 0.3, (cases, vertices, 3))


def timed(title, work):
    started, cpu = time.perf_counter(), time.process_time()
    result = work()
    print(f"{title:52}{time.perf_counter() - started:6.2f} s, {time.process_time() - cpu:6.2f} s of CPU")
    return result


def speed(cases=500, vertices=5000):
    random = np.random.default_rng(0)
    points, groups = shapes(random, cases, vertices), random.choice(["a", "b"], cases)
    table = pd.DataFrame({"case": range(cases), "group": groups})
    run = lambda: modelgraph.stats(GRAPH, "bone", "group", landmarks=list(points), covariates=table)  # noqa: E731
    found = timed("stats, with its checks and Procrustes alignment", run)
    rows, groups = found.shapes, found.covariates[0].values
    ours = timed("the test, from aligned shapes", lambda: replace(found).terms["group"])
    distances = timed("scikit-bio: distances, from aligned shapes", lambda: DistanceMatrix(pdist(rows)))
    theirs = timed("scikit-bio: the test", lambda: permanova(distances, groups, permutations=PERMUTATIONS))
    timed("the map of every vertex", lambda: found.effect("group"))
    print(f"F = {ours.f:.6f} and {theirs['test statistic']:.6f}; p = {ours.p} and {theirs['p-value']}")


def null_studies():
    """Age changes the shape and goes with the group, which does not. Subjects have one to three cases."""
    random, significant = np.random.default_rng(0), []
    for _ in range(STUDIES):
        owners = np.repeat(np.arange(20), random.integers(1, 4, 20))
        group = random.permutation(20) % 2
        age = group + random.normal(size=20)
        own = shapes(random, 20, 12) + age[:, None, None] * random.normal(0, 1, (12, 3))
        points = {f"s{s}_{i}": own[s] + random.normal(0, 0.3, (12, 3)) for i, s in enumerate(owners)}
        table = pd.DataFrame({"case": list(points), "group": group[owners], "age": age[owners]})
        graph = GRAPH | {"subjects": r"s\d+"}
        found = modelgraph.stats(graph, "bone", "group,age", landmarks=points, covariates=table, permutations=199)
        significant.append([found.terms["group"].p <= 0.05, found.effect("group").p["bone"].min() <= 0.05])
    print(
        "Of {} null studies, {:.1%} are significant, and {:.1%} at some point.".format(
            STUDIES, *np.mean(significant, 0)
        )
    )


if __name__ == "__main__":
    speed(*map(int, sys.argv[1:]))
    null_studies()
