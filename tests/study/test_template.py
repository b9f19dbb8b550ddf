"""`correspond` with an existing model or mesh as its template."""

import numpy as np
import pytest
import trimesh

from modelgraph.io.meshes import read_mesh, same_faces, write_mesh
from tests.support import femurs


@pytest.mark.parametrize("template", ["femur.mgmodel", "ct/synthetic_0.ply"])
def test_a_loose_mesh_gets_the_templates_vertices(cli, femur_model_file, tmp_path, template):
    points, faces = femurs.posed(7)
    finer, cells = trimesh.remesh.subdivide(points, faces)
    write_mesh(tmp_path / "in/right.stl", finer, np.random.default_rng(0).permutation(cells))
    write_mesh(tmp_path / "in/left.ply", finer * [-1, 1, 1], cells[:, ::-1])
    command = ["correspond", tmp_path / "in", "-o", tmp_path / "out", "--template", femur_model_file.parent / template]
    assert "mirror images of the template: left.ply" in cli(*command)[2]
    assert cli(*command, "--mirror")[0] == 0
    for name, truth in [("right", points), ("left", points * [-1, 1, 1])]:
        found, triangles = read_mesh(tmp_path / "out" / f"{name}.ply")
        assert same_faces(triangles, faces) and np.linalg.norm(found - truth, axis=1).mean() < 3


@pytest.mark.parametrize(
    ("options", "cause"), [(["--node", "femor"], 'Did you mean "femur"'), (["--points", 99], "either --points or")]
)
def test_options_that_do_not_suit_the_template_are_refused(cli, femur_model_file, tmp_path, options, cause):
    mesh = femur_model_file.parent / "ct/synthetic_1.ply"
    status, _, messages = cli("correspond", mesh, "-o", tmp_path, "--template", femur_model_file, *options)
    assert status == 2 and cause in messages
