"""An existing surface, whose vertices new meshes are to have."""

from pathlib import Path

import numpy as np

from modelgraph.arrays import Array
from modelgraph.errors import InputError, suggest
from modelgraph.io.meshes import MESH_SUFFIXES, read_mesh
from modelgraph.model.model import load_model
from modelgraph.shape.surfaces import Surface

MOST_VERTICES = 50_000


def read_template(path: Path, node: str | None) -> Surface:
    """A mesh, or the mean shape of a model's node, with its vertices in their order."""
    if path.suffix.lower() not in MESH_SUFFIXES:
        points, faces = _of_model(path, node)
    elif node:
        raise InputError(f"{path}: is a mesh, so it has no nodes. Leave --node out.")
    else:
        points, faces = read_mesh(path)
    if faces is None or len(np.unique(faces)) < len(points):
        raise InputError(f"{path}: a template's vertices must all be corners of triangles.")
    if len(points) > MOST_VERTICES:
        raise InputError(f"{path}: has {len(points):,} vertices, and a template may have {MOST_VERTICES:,}.")
    return Surface(points, faces).outward()


def _of_model(path: Path, name: str | None) -> tuple[Array, Array | None]:
    nodes = {key: node for key, node in load_model(path).parts.nodes.items() if node.anatomy.surface is not None}
    if not nodes:
        raise InputError(f"{path}: no node of this model has a surface.")
    if name not in nodes and (name or len(nodes) > 1):
        cause = f'no node with a surface is named "{name}".' if name else "has several surfaces. Name one by --node."
        raise InputError(f"{path}: {cause}{suggest(name or '', nodes)}")
    node = nodes[name or next(iter(nodes))]
    return node.shape.mean, node.anatomy.surface
