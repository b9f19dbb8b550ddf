"""A dozen toy cases, to be written in a folder and read back."""

import numpy as np

from modelgraph.data.loading import load_dataset
from modelgraph.spec import load_graph
from tests.support import toys

IMAGES, SHAPES = toys.cases(12)
CASES = [f"{i:03}" for i in range(12)]


def graph_of(folder, nodes=None, top=None, **source):
    source = {key: value for key, value in ({"images": "{case}.png"} | source).items() if value}
    nodes = {name: {"kind": "generic"} | node for name, node in (nodes or {"all": {}}).items()}
    return load_graph({"root": str(folder), "sources": {"xray": source}, "nodes": nodes} | (top or {}))


def loaded(folder, nodes=None, top=None, **source):
    cases = load_dataset(graph_of(folder, nodes, top, **source)).sources["xray"].cases
    return np.array([one.points for one in cases.values()])


def write_all(folder, shapes):
    for case, points in zip(CASES, shapes, strict=True):
        toys.write_pts(folder / f"{case}.pts", points)
