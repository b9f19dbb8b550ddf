"""How soon the labelling page answers, in a real browser, on synthetic phantoms.

    python benchmarks/labelling.py [chromium|firefox]

It needs the browser and its driver, as the tests do.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import yaml
from harness import HERE, main

from modelgraph.cli.terminal import print_table
from modelgraph.demo import tour
from modelgraph.demo.folders import write_phantoms
from modelgraph.io.landmarks import read_landmarks

sys.path.append(str(HERE.parent))
from tests.support.browsers import browser
from tests.support.serving import served

SIDE, LABELLED = 3000, 8
DRAGS, PINS = 30, 10  # in all, and before the case is reset
MISSES = (0, 25)  # pixels along each axis. A pin that the image contradicts makes the slowest fit.
FOLDERS, REPEATS = (100, 10_000), 3

# The pointer's last move and its release come together, which is the slowest case. The clock stops after the frame
# that shows the fit of that last place.
_TIMER = """
addEventListener("pointerup", (release) => {
  const frame = () => document.body.getAttribute("aria-busy") === "true"
    ? requestAnimationFrame(frame)
    : setTimeout(() => (document.body.dataset.took = performance.now() - release.timeStamp));
  requestAnimationFrame(frame);
}, { once: true }), delete document.body.dataset.took
"""


def drags(page, folder):
    """Milliseconds from each release to the redrawn fit, with the demo's graph. By how far off the drags end."""
    write_phantoms("pelvis_outlines", folder, LABELLED + 1, (SIDE, SIDE))
    truth = read_landmarks(last := max(folder.glob("landmarks/*.pts"))).points
    last.unlink()
    graph = yaml.safe_load(Path(tour.__file__).with_name(tour.GRAPH).read_text("utf-8")) | {"root": "."}
    graph["sources"]["xray"]["spacing"] *= tour.SIZE[0] / SIDE
    (folder / "graph.yaml").write_text(yaml.safe_dump(graph))
    random, times = np.random.default_rng(0), {miss: [] for miss in MISSES}
    with served("label", folder) as server:
        assert (status := server.trained())["cases"], status["message"]
        page.go(server.address)
        for miss, own in times.items():
            for count, index in enumerate(random.permutation(len(truth))[:DRAGS], 1):
                end = page.on_screen(truth[index] + random.choice([-miss, miss], 2), SIDE)
                page.js(_TIMER.strip())
                page.drag(page.landmark(index), end)
                own.append(float(page.until(lambda: page.js("document.body.dataset.took"))))
                if count % PINS == 0:
                    page.click("#reset")
    return times


def opening(page, folder, image, count):
    """Seconds from the command's start, and from the address, until the first image is drawn."""
    folder.mkdir()
    for number in range(count):
        os.link(image, folder / f"image_{number:05}.png")
    times = []
    for _ in range(REPEATS):
        started = time.perf_counter()
        with served("label", folder) as server:
            listening = time.perf_counter()
            page.go(server.address)
            assert page.js("document.querySelector('.pane canvas').width") > 1
            times.append([time.perf_counter() - started, time.perf_counter() - listening])
    return np.median(times, 0)


def benchmark():
    with tempfile.TemporaryDirectory() as name, browser(*sys.argv[1:] or ["chromium"], Path(name)) as page:
        scratch = Path(name)
        rows = [
            [f"{SIDE}², {DRAGS} drags to {miss} px off", *(f"{ms:.0f}" for ms in np.quantile(times, [0.5, 0.95, 1]))]
            for miss, times in drags(page, scratch / "large").items()
        ]
        print_table(["release to redrawn fit", "median ms", "95th percentile", "worst"], rows)
        write_phantoms("pelvis", scratch / "one", 1)
        [image] = scratch.glob("one/images/*")
        rows = [[str(n), *(f"{t:.2f}" for t in opening(page, scratch / str(n), image, n))] for n in FOLDERS]
        print_table(["images in the folder", "command to first image, s", "address to first image, s"], rows)


if __name__ == "__main__":
    main(benchmark)
