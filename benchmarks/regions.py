"""A region's map by the level set, beside one vectorised NumPy pass over the whole grid. One thread each.

    python benchmarks/regions.py femur.yaml [--five]

The NumPy pass is written for one criterion, that of the femur graph:

    abs(angle(sphere_center(head) - mean(neck), mean(shaft_lower) - mean(shaft_upper)) - 127) <= 2.5

It makes only the vertices of those four groups, in blocks that stay in the cache. It must find the same nodes as
`method: grid`, or nothing is timed.
"""

import argparse
import resource
import sys
import time

import numpy as np

import modelgraph
from modelgraph.parallel.threads import serial_blas
from modelgraph.shapespace.exploration import RegionSearch

GROUPS = ("head", "neck", "shaft_upper", "shaft_lower")
BLOCK = 256  # nodes


def numpy_pass(model, search):
    space, grid = search.space, search.grid
    (piece,) = space.pieces.values()
    rows = np.vstack([space.mean, space.modes[: grid.modes]])
    columns = [piece.columns[np.searchsorted(piece.indices, model.trained.groups[name][1])].T for name in GROUPS]
    bases = [np.take(rows, own.ravel(), 1) for own in columns]
    nodes = np.stack(np.meshgrid([1.0], *[grid.axis] * grid.modes, indexing="ij"), -1).reshape(grid.count, -1)
    inside = []
    for start in range(0, grid.count, BLOCK):
        block = nodes[start : start + BLOCK]
        head, neck, upper, lower = ((block @ basis).reshape(len(block), 3, -1) for basis in bases)
        centroid = head.mean(2)
        head -= centroid[..., None]
        squares = np.einsum("mdn,mdn->mn", head, head)
        centre = centroid + np.linalg.solve(head @ head.transpose(0, 2, 1), head @ squares[..., None] / 2)[..., 0]
        u, v = centre - neck.mean(2), lower.mean(2) - upper.mean(2)
        angle = np.degrees(np.arccos((u * v).sum(1) / np.sqrt((u * u).sum(1) * (v * v).sum(1))))
        inside.append(np.abs(angle - 127) <= 2.5)
    return np.concatenate(inside).reshape(grid.shape)


def best_time(work, repeats):
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("graph")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--five", action="store_true", help="also explore five modes at resolution 31")
    options = parser.parse_args()
    model = modelgraph.train(options.graph)
    name = next(iter(model.graph.regions))

    def changed(*settings):
        return model.with_settings(f"regions.{name}.{setting}" for setting in settings)

    searches = {
        "level set": RegionSearch(changed(), name),
        "level set, 64 seeds": RegionSearch(changed("seeds=64"), name),
        "method: grid": RegionSearch(changed("method=grid"), name),
    }
    with serial_blas():
        truth = numpy_pass(model, searches["method: grid"])
        maps = {label: search.map() for label, search in searches.items()}  # which compiles, too
        if (maps["method: grid"][0].dense() == truth).mean() < 0.99999:
            sys.exit("The NumPy pass finds other nodes, so this is not the criterion that it is written for.")
        reference = best_time(lambda: numpy_pass(model, searches["method: grid"]), options.repeats)
        print(f"{'':20} {'evaluated':>10} {'agrees':>10} {'seconds':>8} {'faster':>7}")
        print(f"{'NumPy pass':20} {1:10.1%} {'':10} {reference:8.3f}")
        for label, (nodes, evaluations) in maps.items():
            seconds, agreement = best_time(searches[label].map, options.repeats), (nodes.dense() == truth).mean()
            cost = f"{seconds:8.3f} {reference / seconds:6.1f}×"
            print(f"{label:20} {evaluations / truth.size:10.1%} {agreement:10.3%} {cost}")
    if options.five:
        started = time.perf_counter()
        found = modelgraph.explore(changed("modes=5", "resolution=31"), name)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        print(
            f"Five modes, all of explore: {found.evaluations / found.grid_nodes:.1%} of {found.grid_nodes:,} nodes "
            f"evaluated in {time.perf_counter() - started:.1f} s. Peak memory of this process: {peak / 1e6:.0f} MB."
        )


if __name__ == "__main__":
    main()
