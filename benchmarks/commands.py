"""The cost of every command and Python call, on small and large synthetic inputs.

    python benchmarks/commands.py [small|large]...

Each command is a whole process, with one job and no cached training. The small inputs are run twice, so that no
kernel is compiled in a run that counts.
"""

import os
import resource
import shlex
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple

import numpy as np
import yaml
from harness import HERE, main, run
from PIL import Image

import modelgraph
from modelgraph.cli.terminal import print_table
from modelgraph.io.landmarks import read_landmarks
from modelgraph.io.meshes import write_mesh
from modelgraph.io.nifti import write_nifti

sys.path.append(str(HERE.parent))
from tests.support import solids
from tests.support.ellipsoids import ellipsoid
from tests.support.serving import served


class Size(NamedTuple):
    pictures: int
    pixels: tuple[int, int]
    volumes: int
    voxels: tuple[int, int, int]
    meshes: int
    vertices: int


SIZES = {
    "small": Size(15, (425, 300), 6, (22, 40, 36), 12, 300),
    "large": Size(120, (1700, 1200), 20, (120, 200, 200), 200, 5000),
}
PELVIS = HERE.parent / "example_graphs/pelvis/pelvis.yaml"
BONES = {
    "covariates": "people.csv",
    "sources": {"ct": {"landmarks": "meshes/{case}.ply"}},
    "nodes": {"bone": {"kind": "generic", "shape": {"align": "rigid"}}},
    "measures": {"size": "volume(bone)", "slimness": "depth(bone) / width(bone)"},
    "regions": {"slim": {"space": "bone", "where": "slimness > 2.5"}},
}
FIT_2D, FIT_3D = "fit 2d.mgmodel 2d/images --jobs 1", "fit 3d.mgmodel images --jobs 1"
COMMANDS = [
    "schema",
    "init 2d -o proposed.yaml",
    "check 2d.yaml",
    "explain 2d.yaml",
    "explain 2d.yaml -o graph.png",
    "measure 2d.yaml",
    "train 2d.yaml --cases 2d/splits/train.txt -o 2d.mgmodel",
    *[f"{FIT_2D} -o 2d_results"] * 2,  # the second has nothing left to do
    *(f"{FIT_2D} -o 2d_{kind} --write {kind}" for kind in ("masks", "overlays", "pts,slicer", "report")),
    "measure 2d.mgmodel --landmarks 2d_results/landmarks.csv",
    "stats 2d.yaml layout --terms size --landmarks 2d_results",
    "evaluate 2d.yaml --train 2d/splits/train.txt --test 2d/splits/test.txt --jobs 1 -o 2d_scores",
    "shapes 2d.mgmodel layout -o 2d_shapes",
    "check 3d.yaml",
    "train 3d.yaml -o 3d.mgmodel",
    f"{FIT_3D} -o 3d_results",
    *(f"{FIT_3D} -o 3d_{kind} --write {kind}" for kind in ("masks", "overlays", "meshes", "report")),
    "check bones.yaml",
    "measure bones.yaml",
    "train bones.yaml -o bones.mgmodel",
    "stats bones.yaml bone --terms sex,age",
    "stats bones.yaml bone --terms sex,age -o bone_stats",
    "shapes bones.mgmodel bone -o bone_shapes --sample 10",
    "explore bones.mgmodel slim",
    "explore bones.mgmodel slim -o bone_region",
    "explore bones.mgmodel --cover slimness --sizes 3 --tolerance 0.1",
    "correspond meshes/00.ply meshes/01.ply meshes/02.ply meshes/03.ply -o matched",
    "demo",
]
SERVERS = ["label 2d.yaml", "review 2d.mgmodel 2d_results"]


def write_inputs(size):
    """All but the phantoms, which a command draws."""
    for folder in ("images", "masks", "meshes"):
        Path(folder).mkdir()
    for case in range(size.volumes):
        for folder, image in zip(("images", "masks"), solids.volume(case, size.voxels), strict=True):
            write_nifti(Path(f"{folder}/{case}.nii.gz"), image)
    random, rows = np.random.default_rng(0), ["case,sex,age"]
    for case in range(size.meshes):
        points, faces = ellipsoid(random.normal([20 + case % 2, 30, 50], 2), size.vertices)
        bumps = np.sin(points @ random.normal(0, 0.05, (3, 3)))
        write_mesh(Path(f"meshes/{case:02}.ply"), points + bumps, faces)
        rows.append(f"{case:02},{'FM'[case % 2]},{random.integers(20, 80)}")
    Path("people.csv").write_text("\n".join(rows))
    pelvis = yaml.safe_load(PELVIS.read_text("utf-8")) | {"root": "2d"}
    for name, graph in [("2d", pelvis), ("3d", solids.graph({"front": 1, "back": 7}, ".nii.gz")), ("bones", BONES)]:
        Path(f"{name}.yaml").write_text(yaml.safe_dump(graph, sort_keys=False))


def clocks():
    """Wall time, and the CPU time of this process and of its children that have ended."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return np.array([time.perf_counter(), time.process_time() + children.ru_utime + children.ru_stime])


def costs(size):
    """Each operation's name, with its wall and CPU time in seconds."""
    found = []

    def timed(name, work):
        started = clocks()
        result = work()
        found.append((name, *(clocks() - started)))
        return result

    def first_case(command):
        with served(*command.split()) as server:
            server.ask("/cases/0")

    write_inputs(size)
    for command in ["phantoms pelvis 2d --count {} --size {} {}".format(size.pictures, *size.pixels), *COMMANDS]:
        timed(command.split(" --count")[0], lambda: run(sys.executable, "-m", "modelgraph", *shlex.split(command)))  # noqa: B023
    for command in SERVERS:
        timed(f"{command}, to its first case", lambda: first_case(command))  # noqa: B023

    images = [np.asarray(Image.open(path)) for path in sorted(Path("2d/images").iterdir())]
    points = [read_landmarks(path).points for path in sorted(Path("2d/landmarks").iterdir())]
    graph = timed("load_graph", lambda: modelgraph.load_graph("2d.yaml"))
    trained = timed("train, from arrays", lambda: modelgraph.train(graph, images=images, landmarks=points))
    timed("model.save", lambda: trained.save("arrays.mgmodel"))
    model = timed("load_model", lambda: modelgraph.load_model("2d.mgmodel"))
    timed("model.fit, the first", lambda: model.fit(images[-1]))
    result = timed("model.fit", lambda: model.fit(images[-1]))
    timed("model.fit, with a pin", lambda: model.fit(images[-1], pins={0: points[-1][0]}))
    timed("model.fit, upside down", lambda: model.fit(images[-1][::-1, ::-1]))
    timed("result.plot", lambda: result.plot().savefig("fit.png"))
    results = timed("model.fit_many", lambda: model.fit_many(images))
    timed("results.to_frame, each table", lambda: [results.to_frame(t) for t in ("cases", "landmarks", "measures")])
    timed("fit_study", lambda: modelgraph.fit_study("2d.mgmodel", "2d/images", "study", jobs=1))
    timed("evaluate, 3 folds", lambda: modelgraph.evaluate(graph, folds=3, images=images, landmarks=points, jobs=1))
    timed("stats", lambda: modelgraph.stats("bones.yaml", "bone", ["sex", "age"]).to_frame())
    timed("explore", lambda: modelgraph.explore(modelgraph.load_model("bones.mgmodel"), "slim"))
    return found


def benchmark():
    os.environ["MODELGRAPH_CACHE"] = "off"
    names, columns = sys.argv[1:] or list(SIZES), {}
    for name in ["small", *names]:
        with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
            columns[name] = costs(SIZES[name])
    rows = [
        [own[0][0], *(f"{seconds:.3f}" for _, *times in own for seconds in times)]
        for own in zip(*(columns[name] for name in names), strict=True)
    ]
    print(*(f"{name}: {SIZES[name]}" for name in names), sep="\n")
    print_table(["seconds", *(f"{name}, {clock}" for name in names for clock in ("wall", "CPU"))], rows)


if __name__ == "__main__":
    main(benchmark)
