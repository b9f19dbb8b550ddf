"""Training after a change of wiring, against training with an empty cache, through Python and the command line."""

import argparse
import logging
import os
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import harness

import modelgraph
from modelgraph.cli.terminal import print_table
from modelgraph.io.cases import read_case_list


def through_python(arguments, settings, _):
    graph = modelgraph.load_graph(arguments.graph, settings, arguments.root)
    modelgraph.train(graph, read_case_list(arguments.train))


def through_command(arguments, settings, folder):
    options = ["--root", arguments.root, "--cases", arguments.train, "-o", Path(folder) / "model.mgmodel"]
    options += [f"--set={setting}" for setting in settings]
    harness.run(sys.executable, "-m", "modelgraph", "train", arguments.graph, *options)


def seconds(way, arguments):
    """Of the graph as it is, then of each change."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["MODELGRAPH_CACHE"] = folder
        for settings in [[], *([change] for change in arguments.changes)]:
            started = time.perf_counter()
            way(arguments, settings, folder)
            yield time.perf_counter() - started


def benchmark():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graph", type=Path)
    parser.add_argument("changes", nargs="+", metavar="KEY=VALUE")
    parser.add_argument("--root", type=Path, required=True)
    parser.add_argument("--train", type=Path, required=True)
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    list(seconds(through_python, arguments))  # so that no time includes compiling
    rows = []
    for name, way in [("Python", through_python), ("command line", through_command)]:
        cold, *changed = zip(*(seconds(way, arguments) for _ in range(arguments.repeats)), strict=True)
        rows.append([name, "empty cache", f"{median(cold):.2f}", ""])
        for change, times in zip(arguments.changes, changed, strict=True):
            shares = sorted(one / whole for one, whole in zip(times, cold, strict=True))
            rows.append(
                [name, change, f"{median(times):.2f}", f"{median(shares):.1%} ({shares[0]:.0%} to {shares[-1]:.0%})"]
            )
    print_table(["through", "training", "median, s", "share"], rows)


if __name__ == "__main__":
    harness.main(benchmark)
