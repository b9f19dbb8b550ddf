"""Fits to clouds, parts and outlines of bones that are left out in turn: `python benchmarks/bones.py MESHES`.

MESHES is a folder of corresponding PLY files, whose long axis is z. Every observation is simulated from a real mesh,
in a random pose. The peers need `pip install pycpd`.
"""

import argparse
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import trimesh
from harness import main
from PIL import Image, ImageDraw
from scipy.spatial.transform import Rotation

import modelgraph
from modelgraph.cli.terminal import print_table
from modelgraph.errors import InputError
from modelgraph.io.meshes import read_mesh
from modelgraph.progress import track
from modelgraph.shape.pose import generalised_procrustes, place, procrustes, radius
from modelgraph.shape.silhouettes import projected
from modelgraph.shape.surfaces import Surface

VIEWS = {"ap": 0, "lateral": 90}  # degrees round z, each give or take 15
TO_BONE, TO_FILM, PIXEL = 1000, 1150, 0.5  # mm
SCAN_TRIANGLES = 2_000_000


def views_graph(folder):
    nodes = {view: {"kind": "generic", "source": view, "outline_of": "bone"} for view in VIEWS}
    nodes |= {"bone": {"kind": "generic", "source": "ct"}, "all": {"kind": "supervising", "children": ["bone", *VIEWS]}}
    sources = {"ct": {"landmarks": str(folder / "{case}.ply")}} | {view: {"view_of": "ct"} for view in VIEWS}
    return {"sources": sources, "nodes": nodes}


def pair_graph(folder, other):
    nodes = {
        "bone": {"kind": "generic", "source": "ct"},
        "twin": {"kind": "generic", "source": "other", "mirror_of": "bone"},
        "link": {"kind": "connecting", "connects": ["bone", "twin"]},
        "all": {"kind": "supervising", "children": ["bone", "twin", "link"]},
    }
    sources = {name: {"landmarks": str(own / "{case}.ply")} for name, own in [("ct", folder), ("other", other)]}
    return {"sources": sources, "nodes": nodes}


class Bone:
    """A mesh in a random pose, and what may be seen of it."""

    def __init__(self, path, random):
        self.upright, self.random = Surface(*read_mesh(path)), random
        self.pose = np.eye(4)
        self.pose[:3] = np.c_[Rotation.from_quat(random.normal(size=4)).as_matrix(), random.normal(0, 100, 3)]
        self.truth = Surface(trimesh.transform_points(self.upright.points, self.pose), self.upright.cells)
        heights = self.upright.points[:, 2]
        self.cut_at = heights.max() - np.ptp(heights) / 5
        self.upper = heights > self.cut_at

    def cloud(self, count, below=np.inf, noise=0):
        mesh = trimesh.Trimesh(self.upright.points, self.upright.cells, process=False)
        points = trimesh.sample.sample_surface(mesh, 4 * count, seed=int(self.random.integers(1 << 30)))[0]
        points = points[points[:, 2] < below][:count]
        return trimesh.transform_points(points + self.random.normal(0, noise, points.shape), self.pose)

    def view(self, degrees):
        """A mask, and its camera."""
        turn = Rotation.from_euler("zx", [degrees + self.random.uniform(-15, 15), 90], degrees=True).as_matrix()
        camera = np.c_[turn, [0, 0, TO_BONE] - turn @ self.upright.points.mean(0)] * [[TO_FILM], [TO_FILM], [PIXEL]]
        camera[:2] += np.outer(10 - projected(camera, self.upright.points).min(0), camera[2])
        pixels, fineness = projected(camera, self.upright.points), 6
        canvas = Image.new("L", tuple(fineness * (pixels.max(0).astype(int) + 10)))
        pen = ImageDraw.Draw(canvas)
        for corners in (fineness * (pixels + 0.5))[self.upright.cells].reshape(-1, 6).tolist():
            pen.polygon(corners, 255)
        return np.asarray(canvas.reduce(fineness)), camera @ np.linalg.inv(self.pose)

    def distance(self, points, among=slice(None)):
        """The mean from each surface's vertices to the other surface, with each way counting half."""
        found = Surface(np.asarray(points), self.truth.cells)
        ways = [(found, self.truth), (self.truth, found)]
        return np.mean([other.nearest(one.points[among], 16).distances.mean() for one, other in ways])


def timed(work, *arguments, **options):
    started = time.perf_counter()
    return work(*arguments, **options), time.perf_counter() - started


def scored(model, bone, given, among=slice(None), **options):
    result, seconds = timed(model.fit, given, **options)
    found = result.sources["ct"]
    errors = np.linalg.norm(found.landmarks - bone.truth.points, axis=1)[among]
    covered = np.mean(errors <= found.radius95[among])
    return bone.distance(found.landmarks, among), errors.mean(), 100 * covered, 100 * (result.status != "ok"), seconds


def observations(bone):
    masks, cameras = zip(*map(bone.view, VIEWS.values()), strict=True)
    yield "cloud", bone.cloud(1000), {}
    yield "sparse", bone.cloud(60, noise=0.5), {}
    yield "cut", bone.cloud(1000, bone.cut_at), {}
    yield "ap and lateral", dict(zip(VIEWS, masks, strict=True)), {"cameras": dict(zip(VIEWS, cameras, strict=True))}


def by_trimesh(start, cloud):
    mesh = trimesh.Trimesh(start.points, start.cells, process=False)
    return trimesh.registration.nricp_amberg(mesh, cloud, use_faces=False)


def by_pycpd(start, cloud):
    from pycpd import DeformableRegistration

    centre, size = cloud.mean(0), radius(cloud)  # its defaults are for shapes of unit size
    points, moving = (cloud - centre) / size, (start.points - centre) / size
    # Its own first variance is for an unknown pose, and shrinks the template.
    moved = DeformableRegistration(X=points, Y=moving, sigma2=0.05**2, low_rank=True)
    return moved.register()[0] * size + centre


def race(model, mean, bone):
    """The peers start from the training meshes' mean, in the true pose and at the true size."""
    cloud, start = bone.cloud(1000), Surface(place(procrustes(mean, bone.truth.points), mean), bone.truth.cells)
    contenders = {
        "modelgraph, with no pose": lambda start, cloud: model.fit(cloud).landmarks,
        "trimesh nricp_amberg": by_trimesh,
        "pycpd, low rank": by_pycpd,
    }
    for name, contender in contenders.items():
        points, seconds = timed(contender, start, cloud)
        yield name, (bone.distance(points), np.linalg.norm(points - bone.truth.points, axis=1).mean(), seconds)


def large_scan(model, bone):
    mesh = trimesh.Trimesh(bone.truth.points, bone.truth.cells, process=False)
    while len(mesh.faces) < SCAN_TRIANGLES:
        mesh = mesh.subdivide()
    with tempfile.TemporaryDirectory() as scratch:
        for suffix in ("ply", "stl"):
            mesh.export(path := Path(scratch, f"scan.{suffix}"))
            works = [lambda path: trimesh.load(path, process=False), model.fit]
            reading, fitting = (min(timed(work, path)[1] for _ in range(3)) for work in works)
            yield [f"{len(mesh.faces):,} triangles, {suffix.upper()}", f"{reading:.2f}", f"{fitting:.2f}"]


def show(header, figures):
    rows = [[name, str(len(own)), *(f"{value:.3g}" for value in np.mean(own, 0))] for name, own in figures.items()]
    print_table([header[0], "cases", *header[1:]], rows)
    print()


def benchmark():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("meshes", type=Path)
    parser.add_argument(
        "--other", type=Path, help="the other side's meshes: score only what they tell of a missing end"
    )
    parser.add_argument("--cases", type=int, help="how many to leave out in turn; all by default")
    parser.add_argument("--peers", type=int, default=2, help="on how many of them the peers run")
    options = parser.parse_args()
    folder, random = options.meshes.absolute(), np.random.default_rng(0)
    if len(paths := sorted(folder.glob("*.ply"))) < 4:
        raise InputError(f"{folder}: needs four PLY meshes or more.")
    graph = pair_graph(folder, options.other.absolute()) if options.other else views_graph(folder)
    left_out = [path for path in paths if not options.other or (options.other / path.name).exists()][: options.cases]
    rows, peers = defaultdict(list), defaultdict(list)
    for number, path in enumerate(track(left_out, "Leaving out", len(left_out))):
        rest, bone = [other for other in paths if other != path], Bone(path, random)
        model = modelgraph.train(graph, [other.stem for other in rest])
        model.fit({"ct": bone.cloud(60)})  # what a model prepares once is not timed
        if options.other:
            cut, twin = bone.cloud(1000, bone.cut_at), Bone(options.other / path.name, random).cloud(1000)
            rows["the missing fifth"].append(scored(model, bone, {"ct": cut}, bone.upper))
            rows["the same, with the other side"].append(scored(model, bone, {"ct": cut, "other": twin}, bone.upper))
            continue
        for name, given, more in observations(bone):
            rows[name].append(scored(model, bone, given, **more))
        if number < options.peers:
            mean = generalised_procrustes(np.array([read_mesh(other)[0] for other in rest]))[0]
            for name, figures in race(model, mean, bone):
                peers[name].append(figures)
    show(["given", "surface mm", "vertex mm", "% in radius95", "% for review", "fit s"], rows)
    if peers:
        show(["1,000 points, by", "surface mm", "vertex mm", "s"], peers)
    if not options.other:
        print_table(["scan", "trimesh reads it, s", "read and fitted, s"], list(large_scan(model, bone)))


if __name__ == "__main__":
    main(benchmark)
