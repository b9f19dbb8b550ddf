"""What whole processes cost: compiling on the first run, and starting on later ones.

As a script, `startup.py OUT.json ARGUMENT...` runs the modelgraph command and writes what numba compiled meanwhile.
"""

import compileall
import json
import statistics
import sys
from pathlib import Path

from harness import run

import modelgraph

BASELINE = "import numba, scipy.linalg, pydantic"
REPEATS = 7


def measure(scratch, training, image):
    """`training` is the arguments of `modelgraph train`. numba's cache must be empty, and is warm afterwards."""
    compileall.compile_dir(Path(modelgraph.__file__).parent, quiet=1)  # as pip does, and did for the baseline
    model, record, figures = scratch / "model.mgmodel", scratch / "compiled.json", {}
    for turn in ("first", "second"):
        for name, arguments in [("train", [*training, "-o", model]), ("fit", [model, image, "-o", scratch / turn])]:
            seconds = run(sys.executable, __file__, record, name, *arguments)
            figures[f"{turn} {name}"] = json.loads(record.read_text()) | {"seconds": seconds}
    fits, imports = [], []
    for repeat in range(REPEATS):  # each into a new folder, as a fit that is already written would be skipped
        fits.append(run(sys.executable, "-m", "modelgraph", "fit", model, image, "-o", scratch / f"fit{repeat}"))
        imports.append(run(sys.executable, "-c", BASELINE))
    return {"runs": figures, "fit_seconds": statistics.median(fits), "import_seconds": statistics.median(imports)}


def _watch(record, arguments):
    from numba.core import event

    from modelgraph.cli import main

    seconds = []
    with event.install_recorder("numba:compile") as events, event.install_timer("numba:compile", seconds.append):
        try:
            main(arguments)
        except SystemExit as stop:
            if stop.code:
                raise
    functions = sum(one.is_start for _, one in events.buffer)
    record.write_text(json.dumps({"compiled": functions, "compile_seconds": sum(seconds)}))


if __name__ == "__main__":
    _watch(Path(sys.argv[1]), sys.argv[2:])
