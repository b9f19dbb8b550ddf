"""modelgraph beside multi-atlas segmentation with ANTs, on one volume.

Both learn from the same labelled cases, and both segment an image that is already in memory, on one thread. Times are
CPU times. The peer registers each atlas by default SyN and takes a majority vote. Neither is tuned.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import harness
import numpy as np
from environments import python_with
from peers import count

import modelgraph
from modelgraph.cli.terminal import print_table, tell
from modelgraph.data.loading import load_dataset
from modelgraph.errors import InputError
from modelgraph.evaluation.scores import score_case
from modelgraph.io.cases import find_cases
from modelgraph.spec import load_graph

REPEATS = 7  # of our fit, for its median


def arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("graph", type=Path, help="a graph with one source of volumes and masks")
    add("--root", type=Path, help="the data folder, in place of the graph's")
    add("--case", help="the case to segment. Default: the first")
    add("--atlases", type=count, default=7, metavar="N", help="how many of the other cases to learn from. Default: 7")
    add("--environments", type=Path, metavar="DIR", default=harness.HERE / ".peers", help="where ANTs is installed")
    add("--ants-python", type=Path, metavar="PYTHON", help="an interpreter that has antspyx already")
    return parser.parse_args()


def with_modelgraph(graph, case, atlases):
    model = modelgraph.train(graph, atlases)
    labelled = {name: source.cases[case] for name, source in load_dataset(graph, [case]).sources.items()}
    seconds = []
    for _ in range(REPEATS):
        started = time.process_time()
        result = model.fit({name: one.image for name, one in labelled.items()})
        seconds.append(time.process_time() - started)
    scores = score_case(model, result, labelled)
    return {"seconds": float(np.median(seconds)), "dice": {name: score.dice for name, score in scores.items()}}


def with_ants(python, graph, files, case, atlases):
    labels = {name: node.label for name, node in graph.generic.items()}
    with tempfile.TemporaryDirectory() as scratch:
        job = Path(scratch, "job.json")
        job.write_text(json.dumps({"case": files[case], "atlases": [files[one] for one in atlases], "labels": labels}))
        harness.run(python, harness.HERE / "atlas_contender.py", job)
        return json.loads(job.read_text())


def benchmark():
    options = arguments()
    graph = load_graph(options.graph, root=options.root)
    source, *others = graph.sources.values()
    if others or not (source.images and source.masks):
        raise InputError(f"{options.graph}: the peer needs one source, with `images` and `masks`.")
    images, masks = (find_cases(graph.path(pattern)) for pattern in (source.images, source.masks))
    files = {case: [str(images[case]), str(masks[case])] for case in sorted(images.keys() & masks.keys())}
    case = options.case or next(iter(files), "")
    atlases = [one for one in files if one != case][: options.atlases]
    if case not in files or len(atlases) < options.atlases:
        raise InputError(f'{graph.root}: needs an image and a mask of "{case}", and of {options.atlases} other cases.')
    python = options.ants_python or python_with("ants", options.environments)
    tell("Running modelgraph")
    figures = {"modelgraph": with_modelgraph(graph, case, atlases)}
    tell("Running ANTs")
    figures["ANTs"] = with_ants(python, graph, files, case, atlases)
    nodes = list(figures["modelgraph"]["dice"])
    rows = [[name, f"{own['seconds']:.3f}", *(f"{own['dice'][n]:.3f}" for n in nodes)] for name, own in figures.items()]
    print_table([f"{case}, from {len(atlases)}", "seconds", *(f"Dice {node}" for node in nodes)], rows)
    print(f"A fit is {figures['ANTs']['seconds'] / figures['modelgraph']['seconds']:,.0f} times as fast.")


if __name__ == "__main__":
    harness.main(benchmark)
