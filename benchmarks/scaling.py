"""How time and memory grow with cases, landmarks, nodes and pixels, on synthetic spine phantoms.

The base is 10 vertebrae of 4 landmarks in a `pairs` chain. Each other row multiplies one thing and keeps the anatomy:
more landmarks lie along the same outlines, and more nodes share out those landmarks, four each.
"""

import argparse
import json
import tempfile
from pathlib import Path

import harness
import numpy as np

from modelgraph.cli.terminal import print_table, tell
from modelgraph.demo.folders import phantom
from modelgraph.demo.spine import SIZE
from modelgraph.parallel.threads import thread_map

AXES = ("cases", "landmarks", "nodes", "pixels")
VERTEBRAE, TESTS = 10, 10


def graph(landmarks, nodes):
    return {
        "sources": {"xray": {"images": "{case}.png", "landmarks": "{case}.pts"}},
        "nodes": {
            "part": {"kind": "generic", "landmarks": f"0..{landmarks - 1}", "split": nodes},
            "chain": {"kind": "connecting", "connects": ["part"], "scheme": "pairs", "edges": "chain"},
            "spine": {"kind": "supervising", "children": ["part", "chain"]},
        },
    }


def round_the_outlines(corners, steps):
    """The lowest vertebrae's corners, then the same moved a step along each side, and so on."""
    quads = corners.reshape(-1, 1, 4, 2)[-VERTEBRAE:, :, [0, 1, 3, 2]]
    shares = (np.arange(steps) / steps)[:, None, None]
    return (quads + shares * (np.roll(quads, -1, 2) - quads)).reshape(-1, 2)


def measure(scratch, cases, landmarks=1, nodes=1, pixels=1):
    size, steps = tuple(round(side * pixels**0.5) for side in SIZE), landmarks * nodes

    def stored(index):
        view = phantom("spine", index, size)["xray"]
        points = round_the_outlines(view.landmarks, steps)
        return str(index), harness.store(scratch / f"{index}.npz", view.pixels, points)

    files = thread_map(stored, range(TESTS + cases))
    train, test = dict(files[TESTS:]), dict(files[:TESTS])
    return harness.race(scratch, "modelgraph", train, test, graph(4 * VERTEBRAE * steps, VERTEBRAE * nodes))


def benchmark():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--axes", nargs="+", choices=AXES, default=AXES, help="default: all")
    parser.add_argument("--cases", type=int, default=40, help="of the base; default 40")
    parser.add_argument("--factor", type=int, default=10, choices=range(2, 21), metavar="N", help="default 10")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    sizes, figures = {"cases": options.cases, "landmarks": 1, "nodes": 1, "pixels": 1}, {}
    grown = {f"{options.factor}x {axis}": sizes | {axis: sizes[axis] * options.factor} for axis in options.axes}
    with tempfile.TemporaryDirectory() as scratch:
        tell("Compiling")
        measure(Path(scratch), **sizes)
        for name, job in ({"base": sizes} | grown).items():
            tell(f"Running {name}")
            figures[name] = measure(Path(scratch), **job)
    if options.json:
        print(json.dumps(figures, indent=2))
        return
    harness.print_figures("synthetic spines", figures)
    keys = ("train_seconds", "peak_mb", "fit_ms")
    rows = [[name, *(f"{figures[name][key] / figures['base'][key]:.2f}" for key in keys)] for name in grown]
    print()
    print_table(["over the base", "training", "memory", "fit"], rows)


if __name__ == "__main__":
    harness.main(benchmark)
