"""modelgraph beside dlib and menpofit, on the same cases, in one run.

Each contender trains on every core, in a process of its own. It then fits images that are already in memory, on one
thread, after one fit to warm up, with no start but the image's frame. Fit times are medians. Memory is the peak of the
training process, its images included.
"""

import argparse
import json
import os
import tempfile
from pathlib import Path

import harness
import numpy as np
import startup
from environments import LIBRARIES, python_with

from modelgraph.cli.terminal import print_table, tell
from modelgraph.errors import InputError
from modelgraph.io.cases import find_cases, read_case_list
from modelgraph.spec import load_graph

# Each is the second contender's figure over the first's, so above 1 the first is ahead.
RATIOS = [
    ("modelgraph", "patch_aam", "fit_ms"),
    ("modelgraph", "sdm", "fit_ms"),
    ("modelgraph", "dlib", "train_seconds"),
    ("fast", "dlib", "fit_ms"),
    ("fast", "dlib", "mean_error"),
]


def count(text):
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("graph", type=Path, help="a graph with one 2D source, whose nodes cover all its landmarks")
    add("--root", type=Path, help="the data folder, in place of the graph's")
    add("--train", type=Path, metavar="FILE", help="default: splits/train.txt in the data folder")
    add("--test", type=Path, metavar="FILE", help="default: splits/test.txt in the data folder")
    add("--fast", type=Path, metavar="GRAPH", help="a second graph, to put against dlib")
    add("--peers", nargs="*", choices=list(LIBRARIES), default=list(LIBRARIES), help="default: all; may be empty")
    add("--tests", type=count, metavar="N", help="fit only the first N test images")
    add("--sdm-cases", type=count, metavar="N", help="train SDM, which is slow, on only the first N cases")
    add("--no-startup", action="store_true", help="leave out compiling and whole-process times")
    add("--environments", type=Path, metavar="DIR", default=harness.HERE / ".peers", help="where peers are installed")
    add("--dlib-python", type=Path, metavar="PYTHON", help="an interpreter that has dlib already")
    add("--menpofit-python", type=Path, metavar="PYTHON", help="an interpreter that has menpofit already")
    add("--json", action="store_true")
    return parser.parse_args()


def stored_cases(scratch, graph, names):
    from modelgraph.data.loading import load_dataset

    source, *others = load_dataset(graph, names).sources.values()
    files = {}
    for index, (case, one) in enumerate(source.cases.items()):
        if others or not one.image or one.image.dimension != 2 or one.points is None or np.isnan(one.points).any():
            raise InputError(f"{case}: the peers need one 2D image for each case, with every landmark.")
        files[case] = harness.store(scratch / f"{index}.npz", one.image.pixels, one.image.to_user(one.points))
    return files


def compare(options, scratch):
    graphs = {"modelgraph": options.graph} | ({"fast": options.fast} if options.fast else {})
    graphs = {name: load_graph(file, root=options.root) for name, file in graphs.items()}
    graph = graphs["modelgraph"]
    lists = [getattr(options, split) or Path(graph.root, "splits", f"{split}.txt") for split in ("train", "test")]
    known, held = read_case_list(lists[0]), read_case_list(lists[1])[: options.tests]
    if shared := set(known) & set(held):
        raise InputError(f'"{min(shared)}" is among both the training and the test cases.')
    files = stored_cases(scratch, graph, known + held)
    train, test = ({case: files[case] for case in cases} for cases in (known, held))
    pythons = {
        library: getattr(options, f"{library}_python") or python_with(library, options.environments)
        for library in {LIBRARIES[peer] for peer in options.peers}
    }

    results = {"tests": len(test), "contenders": {"mean shape": harness.race(scratch, "mean", train, test)}}
    os.environ["MODELGRAPH_CACHE"] = "off"
    training = [options.graph, "--root", graph.root, "--cases", lists[0]]
    tell("Compiling")
    if options.no_startup:
        harness.race(scratch, "modelgraph", train, test, graph.as_mapping())
    else:
        os.environ["NUMBA_CACHE_DIR"] = str(scratch / "numba")
        image = find_cases(graph.path(next(iter(graph.sources.values())).images))[held[0]]
        results["startup"] = startup.measure(scratch, training, image)
    for name, one in graphs.items():
        tell(f"Running {name}")
        results["contenders"][name] = harness.race(scratch, "modelgraph", train, test, one.as_mapping())
    for peer in options.peers:
        tell(f"Running {peer}")
        some = dict(list(train.items())[: options.sdm_cases]) if peer == "sdm" else train
        try:
            results["contenders"][peer] = harness.race(scratch, peer, some, test, python=pythons[LIBRARIES[peer]])
        except InputError as error:  # the others took minutes, and are still worth printing
            tell(f"{peer} failed: {error}")
            results.setdefault("failed", []).append(peer)
    return results | {"ratios": ratios(results)}


def ratios(results):
    figures = results["contenders"]
    found = {
        f"{key}: {peer} / {ours}": figures[peer][key] / figures[ours][key]
        for ours, peer, key in RATIOS
        if ours in figures and peer in figures
    }
    if whole := results.get("startup"):
        found[f'whole process: modelgraph fit / "{startup.BASELINE}"'] = whole["fit_seconds"] / whole["import_seconds"]
    return found


def show(results):
    figures = results["contenders"]
    harness.print_figures(f"{results['tests']} test images", figures)
    for name, row in figures.items():
        if row["cases"] < figures["modelgraph"]["cases"]:
            print(f"{name} trained on only {row['cases']} cases, so its errors and its training do not compare.")
    if whole := results.get("startup"):
        runs = whole["runs"]
        rows = [[n, str(r["compiled"]), f"{r['compile_seconds']:.1f}", f"{r['seconds']:.1f}"] for n, r in runs.items()]
        print()
        print_table(["process", "functions compiled", "compiling s", "whole s"], rows)
        print(f"All compiling: {sum(run['compile_seconds'] for run in runs.values()):.1f} s.")
        print(f"Warm, one image: modelgraph fit {whole['fit_seconds']:.2f} s, imports {whole['import_seconds']:.2f} s.")
    if results["ratios"]:
        print()
        print_table(["ratio", ""], [[name, f"{ratio:.2f}"] for name, ratio in results["ratios"].items()])


def benchmark():
    options = arguments()
    with tempfile.TemporaryDirectory() as scratch:
        results = compare(options, Path(scratch))
    print(json.dumps(results, indent=2)) if options.json else show(results)
    if "failed" in results:
        raise SystemExit(f"No figures for {', '.join(results['failed'])}.")


if __name__ == "__main__":
    harness.main(benchmark)
