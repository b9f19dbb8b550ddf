"""Synthetic femurs as files: a model of their shapes with two views, and what may be seen of another."""

import numpy as np
import yaml
from scipy.spatial.transform import Rotation

from modelgraph.demo.femur import bone
from modelgraph.io.meshes import write_mesh

GRAPH = {
    "sources": {
        "ct": {"landmarks": "ct/{case}.ply", "names": {"low": 700}},
        "ap": {"view_of": "ct"},
        "lateral": {"view_of": "ct"},
    },
    "nodes": {
        "femur": {"kind": "generic", "source": "ct"},
        "femur_ap": {"kind": "generic", "source": "ap", "outline_of": "femur"},
        "femur_lateral": {"kind": "generic", "source": "lateral", "outline_of": "femur"},
        "leg": {"kind": "supervising", "children": ["femur", "femur_ap", "femur_lateral"]},
    },
}


def write(folder, count=10):
    for index in range(count):
        write_mesh(folder / "ct" / f"synthetic_{index}.ply", *bone(np.random.default_rng(index)))
    (folder / "femur.yaml").write_text(yaml.safe_dump(GRAPH, sort_keys=False))
    return folder / "femur.yaml"


def posed(seed):
    """One that is in no training set, lying anyhow."""
    points, faces = bone(random := np.random.default_rng([seed, 1]))
    return Rotation.from_rotvec(random.normal(0, 2, 3)).apply(points) + random.normal(0, 100, 3), faces


def write_table(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(path, rows, "%.4f", ",", header=",".join("xyz"[: rows.shape[1]]), comments="")
