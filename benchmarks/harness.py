"""What the benchmarks share: cases on disk, and contenders in processes of their own."""

import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from modelgraph.cli.terminal import print_table
from modelgraph.errors import InputError

HERE = Path(__file__).parent
_COLUMNS = {
    "cases": ("trained on", "d"),
    "mean_error": ("mean px", ".2f"),
    "median_error": ("median px", ".2f"),
    "worst_error": ("worst px", ".2f"),
    "train_seconds": ("training s", ".1f"),
    "peak_mb": ("training MB", ".0f"),
    "fit_ms": ("fit ms", ".2f"),
}


def run(*command):
    """Gives the seconds that a whole process took. Its output is shown only if it fails."""
    command, started = [str(word) for word in command], time.perf_counter()
    try:
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace")
    except OSError as error:
        raise InputError(f"{command[0]}: cannot be run: {error.strerror}.") from error
    if done.returncode:
        raise InputError(f"{' '.join(command)} ended with status {done.returncode}:\n{done.stdout[-3000:]}")
    return time.perf_counter() - started


def store(file, image, points):
    """One case, in a form that every environment reads. All contenders get the same 8-bit pixels."""
    if image.dtype != np.uint8:
        image = np.interp(image, (image.min(), image.max()), (0, 255)).round().astype(np.uint8)
    np.savez(file, image=image, points=points)
    return str(file)


def race(scratch, contender, train, test, graph=None, python=sys.executable):
    """`train` and `test` give each case's stored file. `graph` is a mapping."""
    job = scratch / "job.json"
    job.write_text(json.dumps({"contender": contender, "train": train, "test": test, "graph": graph}))
    run(python, HERE / "contender.py", job)
    return json.loads(job.read_text())


def print_figures(title, figures):
    rows = [[name, *(format(row[key], form) for key, (_, form) in _COLUMNS.items())] for name, row in figures.items()]
    print_table([title, *(heading for heading, _ in _COLUMNS.values())], rows)


def main(benchmark):
    try:
        benchmark()
    except InputError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
