"""One M3 fit with the compiled objective, beside the same fit with the textures in vectorised NumPy.

    python benchmarks/texture.py                                  # the pelvis M3, on synthetic phantoms
    python benchmarks/texture.py GRAPH --train FILE --test FILE   # any 2D graph of one source with `mi` textures

Each runs on one thread. The NumPy fit keeps the compiled smoothing, driver and priors, which is in its favour.
"""

import argparse
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

import modelgraph
from modelgraph.appearance.texture import Texture, bin_count
from modelgraph.data.loading import load_dataset
from modelgraph.demo.folders import phantom
from modelgraph.io.cases import read_case_list
from modelgraph.kernels.pose import POSE
from modelgraph.kernels.texture import REACH
from modelgraph.parallel.threads import serial_blas
from modelgraph.shape.pose import matrix
from modelgraph.solve.energy import Energy
from modelgraph.solve.fit import Case
from modelgraph.solve.fitter import Fitter
from modelgraph.solve.hypotheses import best_fit

AGREEMENT = 1e-3  # rounding moves a few samples into the next bin


@dataclass(frozen=True, eq=False)
class InNumPy:
    """An opaque appearance, as a plug-in would write it: float32, with no loop over samples."""

    texture: Texture

    @property
    def odds(self):
        return self.texture.odds

    def energy(self, view, parameters):
        warp, textures = self.texture.warp, self.texture.textures
        quads, (width, height, _), to_level = self.texture.level(view)
        pixels = view.remember(("pixels", self.texture.step), lambda: unpacked(quads, width))
        affine = (to_level[:2, [0, 1, 3]] @ matrix(parameters, 2)).astype(np.float32)
        local = np.append(1, parameters[POSE:]).astype(np.float32) @ warp.reshape(len(warp), -1)
        last = np.array([[width - 1], [height - 1]], np.float32) * np.float32(1 - 1e-6)
        at = np.clip(affine[:, :2] @ local.reshape(2, -1) + affine[:, 2:], 0, last)
        whole = np.floor(at)
        (across, down), index = at - whole, whole[1].astype(np.intp) * width + whole[0].astype(np.intp)
        a, b, c, d = (pixels[offset:].take(index) for offset in (0, 1, width, width + 1))
        upper = a + across * (b - a)
        seen = upper + down * (c + across * (d - c) - upper)
        seen -= seen.mean()
        seen *= np.sqrt(len(seen) / (seen @ seen))
        rebuilt = textures[0] + textures[1:] @ seen @ textures[1:]
        bins = bin_count(len(seen))
        rows, columns = (
            np.clip(v * (bins / 2 / REACH) + bins / 2, 0, bins - 1).astype(np.intp) for v in (seen, rebuilt)
        )
        joint = np.bincount(rows * bins + columns, minlength=bins**2).reshape(bins, bins) / len(seen)
        return 1 / (1 + entropy(joint.sum(0)) + entropy(joint.sum(1)) - entropy(joint))


def unpacked(quads, width):
    """A quad's first value is its own pixel, and its last the pixel below and to the right."""
    values = quads.view(np.uint16)
    return np.append(values[::4][: width + 1], values[3::4][: -width - 1]).astype(np.float32)


def entropy(shares):
    shares = shares[shares > 0]
    return -shares @ np.log(shares)


def on_phantoms():
    graph = Path(__file__).parent.parent / "example_graphs" / "pelvis" / "m3.yaml"
    views = [phantom("pelvis", index)["xray"] for index in range(46)]
    arrays = [
        {"images": [v.pixels for v in p], "landmarks": [v.landmarks for v in p]} for p in (views[:41], views[41:])
    ]
    model = modelgraph.train(graph, **arrays[0])
    return model, load_dataset(model.graph, None, **arrays[1])


def on_files(graph, train, test):
    model = modelgraph.train(graph, read_case_list(train))
    return model, load_dataset(model.graph, read_case_list(test)[:5])


def disagreement(compiled, plain, case):
    """The largest relative difference of the two objectives, at the start and at random points round it."""
    energies = []
    for fitter in (compiled, plain):
        step, weights = next(iter(fitter.schedule.items()))
        energies.append(Energy(next(fitter.active(step)), fitter.start(case), 0, weights))
    start, steps = energies[0].start, energies[0].steps
    points = [start, *(start + steps * np.random.default_rng(0).normal(size=(20, len(start))))]
    return max(abs(energies[0](x) / energies[1](x) - 1) for x in points)


def seconds(fitter, case):
    began = time.process_time()
    best_fit(fitter, case)
    return time.process_time() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("graph", "--train", "--test"):
        parser.add_argument(name, type=Path, nargs="?")
    given = parser.parse_args()
    if given.graph and not (given.train and given.test):
        parser.error("a graph needs --train and --test")
    model, dataset = on_files(given.graph, given.train, given.test) if given.graph else on_phantoms()
    ((source, data),) = dataset.sources.items()
    cases = [Case({source: case.image}) for case in data.cases.values()]
    nodes = {name: replace(node, appearance=InNumPy(node.appearance)) for name, node in model.parts.nodes.items()}
    fitters = model.fitter, Fitter(model.plan, replace(model.parts, nodes=nodes), model.trained.weights)
    with serial_blas():
        worst = max(disagreement(*fitters, case) for case in cases)
        if not worst < AGREEMENT:
            raise SystemExit(f"The objectives differ by {worst:.1e} of their value.")
        rounds = [[[seconds(fitter, case) for fitter in fitters] for case in cases] for _ in range(4)]
    compiled, plain = 1e3 * np.median(rounds[1:], axis=0).mean(0)  # the first round warms up
    samples = sum(node.appearance.warp.shape[2] for node in model.parts.nodes.values())
    print(f"{model.graph.name}: {samples:,} samples, {len(cases)} images; the objectives agree to {worst:.0e}")
    print(f"one fit, CPU time: compiled {compiled:.1f} ms, NumPy {plain:.1f} ms, ratio {plain / compiled:.1f}")


if __name__ == "__main__":
    main()
