import struct

import numpy as np
import pytest

from modelgraph import InputError
from modelgraph.io.meshes import MESH_SUFFIXES, read_mesh, same_faces, write_mesh
from tests.support.ellipsoids import ellipsoid

POINTS, FACES = ellipsoid([3, 4, 5])
SQUARE = [[0, 0, 0], [2, 0, 0], [2, 1, 0], [0, 1, 0], [7, 7, 7]]  # the last is in no face
ROWS = "\n".join(" ".join(map(str, point)) for point in SQUARE)
PLY = "ply\nformat ascii 1.0\nelement vertex 5\n" + "".join(f"property float {axis}\n" for axis in "xyz")
VTK = f"# vtk DataFile Version 4.2\nPOINTS 1 title\nASCII\nDATASET POLYDATA\nPOINTS 5 float\n{ROWS}\n"
TYPED = {
    "quad.ply": f"{PLY}element face 1\nproperty list uchar int vertex_indices\nend_header\n{ROWS}\n4 0 1 2 3\n",
    "textured.obj": "v "
    + ROWS.replace("\n", " 1 1 1\nv ")
    + "\nvt 0 0\nusemtl a\nf 3/1 1/1 2/1\nf -5//1 -3//1 -2//1\n",
    "old.vtk": f"{VTK}POLYGONS 1 5\n4 0 1 2 3\nPOINT_DATA 5\n",
    "new.vtk": f"{VTK}\nPOLYGONS 3 6\nOFFSETS vtktypeint64\n0 3 6\nCONNECTIVITY vtktypeint64\n0 1 2 0 2 3\n",
    "strip.vtk": f"{VTK}TRIANGLE_STRIPS 1 5\n4 1 2 0 3\n",
    "grid.vtk": VTK.replace("POLYDATA", "UNSTRUCTURED_GRID") + "CELLS 2 8\n2 0 4\n4 0 1 2 3\nCELL_TYPES 2\n3\n9\n",
}


@pytest.mark.parametrize("suffix", MESH_SUFFIXES)
def test_what_is_written_is_read(tmp_path, suffix):
    write_mesh(path := tmp_path / f"a{suffix}", POINTS, FACES)
    points, faces = read_mesh(path)
    assert points[faces] == pytest.approx(POINTS[FACES], abs=1e-6)
    assert len(points) == len(POINTS)
    assert suffix == ".stl" or np.array_equal(faces, FACES)
    path.write_bytes(path.read_bytes().replace(b"SPACE=RAS", b"SPACE=LPS"))
    assert read_mesh(path)[0] == pytest.approx(points * [-1, -1, 1])


def test_stl_files_with_one_order_of_triangles_correspond(tmp_path):
    write_mesh(tmp_path / "a.stl", POINTS, FACES)
    write_mesh(tmp_path / "b.stl", -2 * POINTS, FACES)
    write_mesh(tmp_path / "c.stl", POINTS, FACES[::-1])
    (a, first), (b, second), (_, third) = (read_mesh(tmp_path / f"{name}.stl") for name in "abc")
    assert b == pytest.approx(-2 * a)
    assert same_faces(first, second[::-1, ::-1])
    assert not same_faces(first, third)


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("name", TYPED)
def test_vertices_keep_their_order(tmp_path, name, ending):
    (tmp_path / name).write_text(TYPED[name], newline=ending)
    points, faces = read_mesh(tmp_path / name)
    assert points.tolist() == SQUARE
    assert np.cross(points[faces[:, 1]] - points[faces[:, 0]], points[faces[:, 2]] - points[faces[:, 0]]).tolist() == [
        [0, 0, 2],
        [0, 0, 2],
    ]


@pytest.mark.parametrize("length", [0, 30, 500, -20])
@pytest.mark.parametrize("suffix", [".ply", ".stl", ".vtk"])
def test_a_cut_file_is_refused_by_name(tmp_path, suffix, length):
    write_mesh(path := tmp_path / f"cut{suffix}", POINTS, FACES)
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(InputError, match=f"cut{suffix}"):
        read_mesh(path)


def test_a_face_beyond_the_vertices_is_refused(tmp_path):
    (tmp_path / "a.obj").write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 4\n")
    with pytest.raises(InputError, match="not among its 3"):
        read_mesh(tmp_path / "a.obj")


@pytest.mark.parametrize("order", ["<", ">", "text"])
def test_ply_with_triangles_and_quadrilaterals(tmp_path, order):
    points, rings = np.random.default_rng(0).random((5, 3)).astype("f4"), [[1, 4, 2], [0, 1, 2, 3]]
    kind = {"<": "binary_little_endian", ">": "binary_big_endian", "text": "ascii"}[order]
    header = f"ply\nformat {kind} 1.0\nelement vertex 5\nproperty float x\nproperty float y\nproperty float z\n"
    header += "element face 2\nproperty list uint8 int vertex_indices\nproperty uchar red\nend_header\n"
    rows = [("3f", *point) for point in points.tolist()] + [(f"B{len(r)}iB", len(r), *r, 9) for r in rings]
    if order == "text":
        body = "".join(" ".join(map(str, row[1:])) + "\n" for row in rows).encode()
    else:
        body = b"".join(struct.pack(order + row[0], *row[1:]) for row in rows)
    (tmp_path / "a.ply").write_bytes(header.encode() + body)
    found, faces = read_mesh(tmp_path / "a.ply")
    assert (found.tolist(), faces.tolist()) == (points.tolist(), [[1, 4, 2], [0, 1, 2], [0, 2, 3]])
